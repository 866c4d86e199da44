# Everything that builds, tests and lints ferry. `./dev` makes this environment.
name: ferry
channels:
  - conda-forge
dependencies:
  # Toolchain. g++ 12 keeps the libraries usable from a program built with Debian 12's compiler.
  - gxx_linux-64=12
  - sysroot_linux-64=2.28
  - cmake>=3.25
  - ninja
  - ccache
  - clang-tools=22
  - clang-22 # for its own headers, which clang-tidy needs
  # C++ libraries. ONNX Runtime is here for its headers and as the oldest version that we test.
  - onnxruntime-cpp 1.24.* *cpu
  - libhwy>=1.3
  - libjpeg-turbo>=3.0
  - libpng>=1.6
  - libwebp>=1.3
  - libtiff>=4.5
  - zlib
  - yaml>=0.2.5
  - cpu_features>=0.9
  - utfcpp>=4
  - libutf8proc>=2.8
  - pcre2>=10.40
  - libonnx>=1.22
  - cli11>=2.4
  - libboost-headers>=1.86 # Beast and Process
  - nlohmann_json>=3.11
  - fmt>=10
  - gtest
  - nanobind>=2.4
  - font-ttf-dejavu-sans-mono # for the labels drawn on pictures
  # Python
  - python=3.11
  - pip
  - pytorch-cpu>=2.9
  - torchvision
  - timm
  - onnx>=1.22
  - scikit-image
  - numpy>=2
  - ml_dtypes
  - pillow
  - safetensors
  - tifffile
  - pytest
  - valgrind # for a CPU without VNNI
  - ruff
  - mypy
