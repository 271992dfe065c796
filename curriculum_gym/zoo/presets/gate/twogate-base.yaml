format: 1
description: Narrow gates at -3 and 3 and no drag, trained on directly.
extends: gate-base
curriculum:
  path: {type: TaskList, points: {gate_position: [-3, 3]}}
  sampler: Uniform
steps: 409_600  # 100 rollouts
