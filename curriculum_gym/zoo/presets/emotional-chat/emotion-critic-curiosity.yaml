format: 1
description: emotion-hard with a bonus for states on which value heads disagree.
extends: emotion-hard
algorithm: {critic_curiosity: 1.0}
