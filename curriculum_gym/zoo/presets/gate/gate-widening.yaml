format: 1
description: Automatic domain randomisation widens the ranges from an easy gate, as PPO succeeds.
extends: gate-base
curriculum:
  type: Randomize
  target: {gate_position: 2.5, gate_width: 0.5, drag: 0}
  start: {gate_position: 2.5, gate_width: 6, drag: 3}
  min_return: 25
  widen_at: 0.4
  narrow_at: 0.13
  step: 0.15
