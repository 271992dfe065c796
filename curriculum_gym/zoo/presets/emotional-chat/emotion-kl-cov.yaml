format: 1
description: emotion-hard with KL-Cov, which restrains high-covariance samples.
extends: emotion-hard
algorithm: {kl_cov: 0.2}
