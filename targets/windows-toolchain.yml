# MinGW on the UCRT, the C runtime of Visual Studio. `./dev` makes it when needed.
name: ferry-windows-toolchain
channels:
  - conda-forge
dependencies:
  - gxx_impl_win-64=15
  - gcc_impl_win-64=15
  - nasm # for libjpeg-turbo
  - lld=22
