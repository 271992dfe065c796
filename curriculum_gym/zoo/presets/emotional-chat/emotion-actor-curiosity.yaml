format: 1
description: emotion-hard with a bonus for episodes that the policy finds unlikely.
extends: emotion-hard
algorithm: {actor_curiosity: 0.1}
