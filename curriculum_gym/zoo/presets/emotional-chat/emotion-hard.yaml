format: 1
description: PPO on the hardest simulated users from the start. The other emotion presets extend it.
env:
  id: CurriculumEmotionalUser-v0
  n_envs: 64
algorithm:
  type: StabilizedPPO  # with no option on, this is stock PPO
  learning_rate: 0.01
  n_steps: 16
  batch_size: 512
  n_epochs: 4
  gamma: 0.9
  gae_lambda: 0.8
  ent_coef: 0.005
  policy_kwargs: {net_arch: [64]}
callbacks: [EntropyCallback]
steps: 40_960
eval: {every: 10_240, episodes: 256, deterministic: false, tries: 4}
