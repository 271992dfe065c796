format: 1
description: DQN on the grid world, as the reward moves evenly from one corner to the other.
env:
  id: CurriculumGridWorld-v0
  n_envs: 8
algorithm:
  type: DQN
  # Old steps are paid under today's weights, so the agent sees the other corner's rise.
  replay_buffer_class: RelabelBuffer
  buffer_size: 100_000
  learning_starts: 4000
  train_freq: 2
  batch_size: 128
  learning_rate: 3e-3
  gamma: 0.9
  target_update_interval: 400
  exploration_final_eps: 0.2
  policy_kwargs: {net_arch: [64]}
curriculum:
  path: {type: Line, top_right: [0, 1], bottom_left: [1, 0]}
  pace: {type: Constant}
steps: 50_000
eval: {episodes: 10}
