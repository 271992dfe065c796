format: 1
description: The maze's far goal with no teacher, on gate-base's PPO settings.
extends: gate-base
env:
  id: CurriculumMaze-v0
algorithm:
  gamma: 0.97
  policy_kwargs: {log_std_init: 0.0}
steps: 196_608  # 48 rollouts
eval: {every: 16_384}
