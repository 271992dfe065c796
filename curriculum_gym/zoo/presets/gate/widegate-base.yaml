format: 1
description: As gate-base, with widths up to 40 and nine parameters that do nothing.
extends: gate-base
env:
  kwargs: {max_width: 40, idle_parameters: 9}
