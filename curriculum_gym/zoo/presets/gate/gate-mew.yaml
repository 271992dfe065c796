format: 1
description: As gate-gated, and paced by the friction of the reward.
extends: gate-gated
curriculum:
  pace: {type: MEW, steps: 40_000, force: reward}
