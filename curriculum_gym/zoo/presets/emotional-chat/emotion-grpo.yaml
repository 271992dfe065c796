format: 1
description: GRPO on the hardest simulated users. Each group of tries meets one user.
extends: emotion-hard
env: {n_envs: 32}
algorithm:
  type: GRPO
  group_size: 8
  learning_rate: 0.01
  ent_coef: 0.0
  n_steps: 32
  batch_size: 512
  n_epochs: 4
  policy_kwargs: {net_arch: [64]}
