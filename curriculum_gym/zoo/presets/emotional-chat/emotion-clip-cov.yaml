format: 1
description: emotion-hard with Clip-Cov, which drops some high-covariance gradients.
extends: emotion-hard
algorithm: {clip_cov: 0.02}
