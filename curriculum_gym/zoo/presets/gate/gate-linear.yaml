format: 1
description: PPO on a gate that narrows at a constant speed.
extends: gate-target
curriculum:
  path: {type: Line, gate_width: [6, 0.5]}
  pace: {type: Constant, steps: 80_000}
