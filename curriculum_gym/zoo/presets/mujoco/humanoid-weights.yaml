format: 1
description: ASAC on Humanoid, from standing to running by reward weights, paced by MEW.
extends: humanoid-constant
env: CurriculumHumanoid-v0
algorithm: {replay_buffer_class: RelabelBuffer}
curriculum:
  path: {type: Line, forward: [0, 1]}
  pace: {type: MEW, window: 5000}
