# llvm-mca, for `./dev bench neon`.
name: ferry-llvm
channels:
  - conda-forge
dependencies:
  - llvm-tools>=19
