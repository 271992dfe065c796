format: 1
description: SAC on Gymnasium's Pendulum, which needs no curriculum. It shows what Pathfinder costs.
env:
  id: Pendulum-v1
  wrapper:
    attributes: {g: [2, 14], m: {low: 0.5, high: 2, scale: log}}
algorithm:
  type: FastSAC
  learning_rate: 1e-3
  batch_size: 128
  buffer_size: 100_000
  policy_kwargs: {net_arch: [64, 64]}
curriculum:
  type: Pathfinder
  target: {g: 10, m: 1}  # Gymnasium's own values
steps: 8_000
eval: {episodes: 32}
