format: 1
description: As gate-pathfinder, with widths up to 40 and nine parameters that do nothing.
extends: widegate-base
curriculum:
  type: Pathfinder
  target:
    gate_position: 2.5
    gate_width: 0.5
    drag: 0
    idle_1: 0.9
    idle_2: 0.9
    idle_3: 0.9
    idle_4: 0.9
    idle_5: 0.9
    idle_6: 0.9
    idle_7: 0.9
    idle_8: 0.9
    idle_9: 0.9
