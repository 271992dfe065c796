format: 1
description: PPO on a gate that narrows only while the agent gets through it.
extends: gate-linear
curriculum:
  pace: {type: Constant, steps: 40_000}
  gates:
    # No episode that stays above the wall earns 25. The 64 envs finish their episodes together,
    # so a wide reach lets the path move a useful way on each round.
    - {type: SuccessGate, threshold: 0.6, min_return: 25, reach: 0.2}
