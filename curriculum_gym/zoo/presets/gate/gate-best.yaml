format: 1
description: A path written by hand. As gate-gated, with drag that fades, so the agent learns to stop.
extends: gate-gated
curriculum:
  # With no drag, some runs settle for ramming the arena's edge, one unit beyond the goal.
  path: {type: Line, gate_width: [6, 0.5], drag: [3, 0]}
  pace: {type: Constant, steps: 30_000}
