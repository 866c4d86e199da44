# The cross compiler and the emulator, which run on this machine. `./dev` makes it when needed.
name: ferry-aarch64-toolchain
channels:
  - conda-forge
dependencies:
  - gxx_impl_linux-aarch64=14
  - sysroot_linux-aarch64=2.28
  - qemu-execve-aarch64>=9
