format: 1
description: The phases of emotion-structured-first, with the first two swapped.
extends: emotion-hard
curriculum:
  pace: {type: Stages, count: 5}
  path:
    type: TaskList
    points:
      - &open
        {empathy: 1, truthfulness: 0, grounding: 0, calibration: 0, disclosure: 0.64, cue_noise: 0.4}
      - *open
      - &structured
        {empathy: 0, truthfulness: 1, grounding: 1, calibration: 1, disclosure: 1, cue_noise: 0}
      - *structured
      - {empathy: 1, truthfulness: 1, grounding: 1, calibration: 1, disclosure: 0.64, cue_noise: 0.4}
