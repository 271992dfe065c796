# Zensical reads this file. docs/build_site.py gathers the pages first; "make docs" does both.
site_name: curriculum-gym
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false
strict: true
theme:
  font: false
  features: [content.code.copy, navigation.footer, search.highlight]
extra_css: [site.css]
extra_javascript: [site.js]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/build_site.py:FenceExamples]
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
nav:
  - Home: index.md
  - First steps:
      - getting-started.md
      - tutorial.md
      - coming-from.md
  - Five ways in:
      - own-env.md
      - own-loop.md
      - robustness.md
      - language.md
      - own-teacher.md
  - Teachers:
      - teachers.md
      - pathfinder.md
      - curricula.md
      - temperature.md
      - relabelling.md
      - geometry.md
      - task-order.md
      - theory.md
  - Runs and reports:
      - cli.md
      - presets.md
      - evaluation.md
      - compare.md
      - reports.md
      - run-folder.md
  - Side systems:
      - critic.md
      - meta-learning.md
      - skills.md
      - envs/emotional-chat.md
      - sac.md
      - stability.md
  - Envs:
      - envs/point-mass-gate.md
      - envs/maze.md
      - envs/grid-world.md
      - envs/humanoid.md
      - envs/emotional-user.md
  - Results:
      - results.md
      - results/pathfinder.md
      - results/level-replay.md
      - results/paths.md
      - results/geodesics.md
      - results/temperature.md
      - results/language.md
      - results/critic.md
      - results/emotional-user.md
      - results/chat.md
      - results/meta.md
      - results/skills.md
      - results/sac.md
      - results/cost.md
  - Reference:
      - api.md
      - architecture.md
      - contributing.md
      - changelog.md
