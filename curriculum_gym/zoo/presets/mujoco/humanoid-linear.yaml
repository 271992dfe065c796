format: 1
description: ASAC on Humanoid-v5, with 1/temperature rising at a constant rate.
extends: humanoid-mew
curriculum:
  pace: {type: Constant}
