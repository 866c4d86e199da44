# What the slow tests of the installed package build against.
name: opencv
channels:
  - conda-forge
dependencies:
  - libopencv >=4.9 headless*
  - pkg-config
