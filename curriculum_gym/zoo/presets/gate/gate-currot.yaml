format: 1
description: CURROT carries tasks to the narrow gate, through those on which PPO does well.
extends: gate-base
curriculum:
  type: CURROT
  target: {gate_position: 2.5, gate_width: 0.5, drag: 0}
  min_return: 25  # Waiting at the wall earns less.
