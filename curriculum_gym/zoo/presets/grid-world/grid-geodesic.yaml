# The schedule is from: curriculum-gym geodesic --temperature 2 --metric regret --ticks 101
format: 1
description: DQN on the grid world, along the geodesic of the regret metric.
extends: grid-linear
curriculum:
  path: {type: Waypoints, file: grid-geodesic.csv}
