# The module that is linked to this Python serves every later one too.
# `./dev` solves this for win-64.
name: ferry-windows-python-3.12
channels:
  - conda-forge
dependencies:
  - python=3.12
