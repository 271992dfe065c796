format: 1
description: emotion-hard with GPPO, which keeps a gradient on clipped samples.
extends: emotion-hard
algorithm: {gppo: true, target_kl: 0.05}
