format: 1
description: PPO on the narrow gate with no curriculum. It learns to wait at the wall.
env:
  id: CurriculumPointMassGate-v0
  n_envs: 64
  vec: batched
  normalize: {norm_obs: false}
algorithm:
  type: PPO
  gamma: 0.95
  n_steps: 32
  batch_size: 512
  n_epochs: 5
  learning_rate: 2e-3
  gae_lambda: 0.9
  policy_kwargs:
    activation_fn: ReLU
    log_std_init: 1.3  # Forces run to 10, so the default noise of 1 explores too little.
    optimizer_kwargs: {eps: 1e-5, fused: true}
steps: 163_840  # 80 rollouts
# Sampled actions and 50 episodes, as in the published results.
eval: {every: 10_240, episodes: 50, deterministic: false}
