format: 1
description: PPO on the hardest simulated users, paid only their final emotion, as in RLVER.
extends: emotion-hard
env:
  kwargs: {reward: final_emotion}
