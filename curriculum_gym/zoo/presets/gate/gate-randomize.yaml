format: 1
description: PPO on gates of any position, width and drag, scored on a spread of them.
extends: gate-base
curriculum:
  type: Randomize
  gate_position: [-4, 4]
  gate_width: [0.5, 8]
  drag: [0, 4]
