format: 1
description: ALP-GMM draws gates where PPO's return changes most. The narrow gate only scores it.
extends: gate-base
curriculum:
  type: ALPGMM
  target: {gate_position: 2.5, gate_width: 0.5, drag: 0}
  components: 4
