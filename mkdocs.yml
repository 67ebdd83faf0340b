site_name: speedirt
site_description: Item response models for timed tests
site_dir: build/site
use_directory_urls: false # so that the pages also open from disk
exclude_docs: |
  hooks.py
  __pycache__/
hooks: [docs/hooks.py]
extra_css: [style.css]
watch: [README.md, CHANGELOG.md]

theme:
  name: material
  font: false # nothing is fetched from the network
  palette:
    primary: blue grey
  features: [navigation.sections, navigation.footer, content.code.copy]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false # reads the source, so it needs no build
            docstring_options: # one entry may describe several arguments
              warn_missing_types: false
              warn_unknown_params: false
            docstring_section_style: list
            extensions: [docs/hooks.py]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - Installing: install.md
      - Tutorial: tutorial.md
      - Choosing a model: choosing.md
      - Coming from R mirt: mirt.md
  - Is the test speeded?:
      - Input: input.md
      - Reading the report: report.md
      - The analysis: analysis.md
  - Modelling:
      - Models: models.md
      - Fitting and scoring: fitting.md
      - Sampling: sampling.md
      - Test designs: designs.md
      - Checks and consequences: checks.md
      - Hypothesis tests: tests.md
      - Plots: plots.md
      - Saving results: saving.md
      - Simulation studies: studies.md
  - Reference:
      - Python API: api.md
      - Accuracy: accuracy.md
      - Speed: speed.md
      - Verification: verification.md
      - Limits: limits.md
      - Changelog: changelog.md
  - Inside:
      - Embedding the C++ library: embedding.md
      - Architecture: architecture.md
      - The Gibbs sampler: gibbs.md
