# The schedule is from: curriculum-gym geodesic --preset hopper-geodesic --ticks 101 \
#   --start forward=0,survive=2 --end forward=1,survive=1 --bounds forward=0:2,survive=0:2
format: 1
description: PPO on Hopper, from standing to hopping along a geodesic of measured friction.
env:
  id: Hopper-v5
  wrapper: {reward_weights: true}
  n_envs: 8
  normalize: true
algorithm:
  type: PPO
  n_steps: 256
  batch_size: 256
  n_epochs: 8
  learning_rate: 1e-3
  ent_coef: 0.001
curriculum:
  path: {type: Waypoints, file: hopper-geodesic.csv}
  pace: {type: Constant}
steps: 150_000
eval: {every: 50_000, episodes: 10}
