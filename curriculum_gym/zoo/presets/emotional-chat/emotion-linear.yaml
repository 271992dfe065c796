format: 1
description: Simulated users who get harder on a clock, over the first half of training.
extends: emotion-hard
curriculum:
  path: {type: Line, difficulty: [0, 1]}
  pace: {type: Constant, steps: 20_480}
