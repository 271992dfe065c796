format: 1
description: PPO is told only the narrow gate, and Pathfinder finds the way there.
extends: gate-base
curriculum:
  type: Pathfinder
  target: {gate_position: 2.5, gate_width: 0.5, drag: 0}
