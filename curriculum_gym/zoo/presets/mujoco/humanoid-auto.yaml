format: 1
description: ASAC on Humanoid-v5, tuning its own temperature.
env: Humanoid-v5
# The settings of Adamczyk, Rojas and Kulkarni, arXiv 2603.12324.
algorithm:
  type: ASAC
  learning_rate: 3e-4
  batch_size: 256
  tau: 0.005
  learning_starts: 10_000
  buffer_size: 1_000_000
  ent_coef: auto
  policy_kwargs: {net_arch: [256, 256]}
steps: 1_000_000
eval: {every: 30_000, episodes: 10}
checkpoint_every: 30_000
