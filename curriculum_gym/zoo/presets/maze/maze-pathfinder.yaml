format: 1
description: Pathfinder leads the goal round the maze's wall, with a reward only on arrival.
extends: maze-base
curriculum:
  type: Pathfinder
  target: {goal_x: 0.5, goal_y: 3.5, tolerance: 0.2}
