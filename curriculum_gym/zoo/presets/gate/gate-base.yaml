format: 1
description: The narrow gate with no teacher, and the PPO settings on which teachers are compared.
env:
  id: CurriculumPointMassGate-v0
  n_envs: 64
  vec: batched
  normalize: {norm_obs: false}
algorithm:
  type: PPO
  gamma: 0.95
  n_steps: 64
  batch_size: 512
  n_epochs: 5
  learning_rate: {type: stable_baselines3.common.utils.LinearSchedule, start: 4e-3, end: 0, end_fraction: 1}
  # Without these two, many runs never learn to brake, and rest against the arena's edge.
  gae_lambda: 1.0
  ent_coef: 0.015
  policy_kwargs:
    log_std_init: 1.3  # Forces run to 10, so the default noise of 1 explores too little.
    optimizer_kwargs: {eps: 1e-5, fused: true}
steps: 397_312  # 97 rollouts
# Sampled actions and 50 episodes, as in the published results.
eval: {every: 20_480, episodes: 50, deterministic: false}
checkpoint_every: 204_800
