format: 1
description: Ten times the learning rate, so that entropy collapses. A test bed for the guards.
extends: emotion-hard
algorithm: {learning_rate: 0.1}
steps: 20_480
