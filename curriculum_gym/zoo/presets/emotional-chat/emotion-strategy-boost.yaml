format: 1
description: emotion-hard with a larger advantage for the strategy head.
extends: emotion-hard
algorithm: {strategy_boost: 0.1}
