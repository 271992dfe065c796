format: 1
description: ASAC on Humanoid-v5, at a constant temperature of 0.2.
extends: humanoid-auto
algorithm: {ent_coef: 0.2}
