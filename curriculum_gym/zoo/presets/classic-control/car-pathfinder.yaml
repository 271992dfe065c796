format: 1
description: PPO on MountainCarContinuous with a weak engine, where alone it learns to do nothing.
env:
  id: MountainCarContinuous-v0
  wrapper:
    attributes:
      power: {low: 0.0005, high: 0.015, scale: log}
      goal_position: [-0.3, 0.45]
  n_envs: 8
  normalize: true
algorithm:
  type: PPO
  n_steps: 256
  batch_size: 256
  n_epochs: 4
  learning_rate: 1e-3
curriculum:
  type: Pathfinder
  target: {power: 0.0005, goal_position: 0.45}  # A third of Gymnasium's power, and its own flag
steps: 61_440
eval: {episodes: 16}
