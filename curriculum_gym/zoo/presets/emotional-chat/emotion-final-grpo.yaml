format: 1
description: GRPO on the hardest simulated users, paid only their final emotion, as in RLVER.
extends: emotion-grpo
env:
  kwargs: {reward: final_emotion}
algorithm: {learning_rate: 0.005}
