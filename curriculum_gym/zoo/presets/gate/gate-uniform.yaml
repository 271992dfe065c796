format: 1
description: PPO on gates of any position and width, drawn uniformly.
extends: gate-target
curriculum:
  - path:
      type: TaskList
      points:
        # The target comes last.
        gate_position: [-4, -3.5, -3, -2.5, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 3.5, 4, 2.5]
    sampler: Uniform
  - path: {type: Line, gate_width: [8, 0.5]}
    sampler: {type: Uniform, bins: 16}
