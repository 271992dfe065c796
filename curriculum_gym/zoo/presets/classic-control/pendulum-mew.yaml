format: 1
description: SAC on Pendulum, with its temperature annealed by MEW.
extends: pendulum-auto
curriculum:
  path: {type: Line, temperature: [0.2, 0.02]}
  pace: {type: MEW}
