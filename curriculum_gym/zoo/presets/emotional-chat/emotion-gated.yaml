format: 1
description: Simulated users who get harder once the supporter succeeds and has entropy left.
extends: emotion-hard
curriculum:
  path: {type: Line, difficulty: [0, 1]}
  pace: {type: Stages, count: 5}
  gates:
    - {type: SuccessGate, threshold: 0.7, window: 100, min_episodes: 100}
    - {type: EntropyGate, min_entropy: 1.5, boost: 16}  # a uniform policy has 5 nats
