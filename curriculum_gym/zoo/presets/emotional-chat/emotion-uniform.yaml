format: 1
description: Simulated users of every difficulty, equally often.
extends: emotion-hard
curriculum:
  path: {type: Line, difficulty: [0, 1]}
  sampler: Uniform
