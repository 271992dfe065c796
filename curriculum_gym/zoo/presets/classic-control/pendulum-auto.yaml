format: 1
description: SAC on Pendulum, tuning its own temperature.
env: Pendulum-v1
algorithm:
  type: SAC
  learning_rate: 1e-3
  buffer_size: 100_000
  policy_kwargs: {net_arch: [64, 64]}
steps: 15_000
eval: {episodes: 10}
