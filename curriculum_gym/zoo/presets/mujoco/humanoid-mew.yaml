format: 1
description: ASAC on Humanoid-v5, with its temperature annealed by MEW.
extends: humanoid-constant
curriculum:
  path: {type: Line, temperature: [0.2, 0.046]}
  pace: {type: MEW, window: 5000}
