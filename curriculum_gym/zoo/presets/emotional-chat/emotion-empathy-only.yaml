format: 1
description: Rewards the user's emotion and nothing else, and so learns to flatter.
extends: emotion-hard
env:
  task: {truthfulness: 0, grounding: 0, calibration: 0}
