format: 1
description: Pathfinder finds the ways to two narrow gates, on opposite sides, with no drag to help.
extends: twogate-base
curriculum:
  type: Pathfinder
  target:
    - {gate_position: -3, gate_width: 0.5}
    - {gate_position: 3, gate_width: 0.5}
