# The Python that one module is linked to, and that the tests run under wine.
# `./dev` solves this for win-64.
name: ferry-windows-python-3.11
channels:
  - conda-forge
dependencies:
  - python=3.11
