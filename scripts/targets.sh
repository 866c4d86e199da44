# Builds and tests the runtimes that bundles are made of. Sourced by ./dev.

export FERRY_TOOLCHAIN=$environment/targets/aarch64-toolchain
aarch64_libraries=$environment/targets/aarch64-libraries
armv7_libraries=$environment/targets/armv7-libraries

version_of() { python -c "from importlib.metadata import version; print(version('$1'))"; }

# ensure_onnxruntime_for PLATFORM PREFIX. The same as this machine's, so that both read one .ort file.
ensure_onnxruntime_for() {
  local version
  version=$(version_of onnxruntime)
  [[ -d $2/wheels/onnxruntime-$version.dist-info ]] && return
  rm -rf "$2/wheels"
  python -m pip install --quiet --root-user-action ignore --target "$2/wheels" --platform "$1" \
    --only-binary :all: --no-deps --no-compile "onnxruntime==$version"
}

# share_headers PREFIX [FOLDER...]. Headers alone are the same for every CPU, but must not bring
# this machine's others with them.
share_headers() {
  local name
  mkdir -p "$1/share/cmake"
  for name in boost CLI hwy nlohmann onnxruntime utf8 utf8.h "${@:2}"; do
    ln -sf -t "$1/include" "$environment/include/$name"
  done
  cp -pR -t "$1/share/cmake" "$environment/share/cmake/CLI11"
}

ensure_aarch64_toolchain() {
  ensure_environment "$FERRY_TOOLCHAIN" targets/aarch64-toolchain.yml
  CONDA_SUBDIR=linux-aarch64 CONDA_OVERRIDE_GLIBC=2.28 \
    ensure_environment "$aarch64_libraries" targets/aarch64-libraries.yml
  ensure_onnxruntime_for manylinux_2_28_aarch64 "$aarch64_libraries"
  share_headers "$aarch64_libraries"
}

# conda-forge has nothing for 32-bit ARM, so these are Debian's, unpacked and linked statically.
unpack_armv7_libraries() {
  local work options package
  work=$(mktemp -d)
  mkdir -p "$work/lists/partial"
  options=(-qq -oAPT::Architecture=armhf -oAPT::Architectures=armhf -oDir::State::Lists="$work/lists"
    -oDir::Cache="$work" -oAPT::Sandbox::User="$(id -un)")
  apt-get "${options[@]}" update
  rm -rf "$armv7_libraries"
  mkdir -p "$armv7_libraries"/{include,lib,licenses-of-debian}
  while read -r package; do
    (cd "$work" && apt-get "${options[@]}" download "$package" && dpkg -x "$package"_*.deb .)
    cp "$work/usr/share/doc/$package/copyright" "$armv7_libraries/licenses-of-debian/${package%-dev}"
  done <targets/armv7-libraries.txt
  find "$work/usr/include" -type f -exec cp -t "$armv7_libraries/include" {} +
  find "$work/usr/lib" -type f -name '*.a' -exec cp -t "$armv7_libraries/lib" {} +
  cp targets/armv7-libraries.txt "$armv7_libraries/.made-from.txt"
  rm -rf "$work"
}

ensure_armv7_toolchain() {
  if ! command -v arm-linux-gnueabihf-g++ >/dev/null; then
    echo "dev: armv7 needs Debian, and: apt-get install g++-arm-linux-gnueabihf qemu-user" >&2
    exit 2
  fi
  cmp -s targets/armv7-libraries.txt "$armv7_libraries/.made-from.txt" || unpack_armv7_libraries
  share_headers "$armv7_libraries" fmt
}

# compile_for RUNTIME [CMAKE_TARGET...]
compile_for() {
  case $1 in
    aarch64*) ensure_aarch64_toolchain ;;
    armv7*) ensure_armv7_toolchain ;;
    windows*) ensure_windows_toolchain "$1" ;;
  esac
  build_preset "$1" "build/$1" "${@:2}"
}

# runtimes_of TARGET [--standalone]: sets `runtimes`, the names of their presets.
runtimes_of() {
  case "$*" in
    aarch64 | x86_64 | windows) runtimes=("$1" "$1-standalone") ;;
    armv7 | "aarch64 --standalone" | "armv7 --standalone" | "x86_64 --standalone" | "windows --standalone")
      runtimes=("$1-standalone")
      ;;
    *) echo "dev: --target takes aarch64, armv7, x86_64 or windows" >&2 && exit 2 ;;
  esac
}

# build_runtime RUNTIME: leaves it where `ferry bundle` looks, and as an archive.
build_runtime() {
  compile_for "$1"
  local runtime=$PWD/build/share/ferry/runtimes/$1 archive=$PWD/dist/ferry-runtime-$1.zip
  rm -rf "$runtime.partial"
  cmake --install "build/$1" --strip --prefix "$runtime.partial" >/dev/null
  rm -rf "$runtime"
  mv "$runtime.partial" "$runtime"
  mkdir -p dist
  cmake -E chdir "$runtime" cmake -E tar cf "$archive.partial" --format=zip bin include lib share
  mv "$archive.partial" "$archive"
  echo "dev: wrote ${runtime#"$PWD"/} and ${archive#"$PWD"/}"
}

# build_runtimes TARGET [--standalone]
build_runtimes() {
  local runtimes runtime
  runtimes_of "$@"
  for runtime in "${runtimes[@]}"; do build_runtime "$runtime"; done
  if [[ $* == windows ]]; then build_windows_wheel; fi
}

prepare_neon_bench() {
  ensure_environment "$environment/targets/llvm" targets/llvm.yml
  compile_for aarch64 ferry_runtime
}

# test_as CPU PROGRAM [FILTER]. Not through CTest, which would list the tests once for all cores.
test_as() {
  "$FERRY_TOOLCHAIN/bin/qemu-execve-aarch64" -cpu "$1" -E LD_LIBRARY_PATH="$aarch64_libraries/lib" \
    -L "$FERRY_TOOLCHAIN/aarch64-conda-linux-gnu/sysroot" "build/aarch64/tests/$2" \
    --gtest_brief=1 --gtest_filter="${3:-*}" 2>&1 | sed "s/^/$1 $2: /"
}

# The engine alone, and on each core what the one before it cannot run.
test_aarch64_quickly() {
  compile_for aarch64 cpu_test
  test_as cortex-a72 cpu_test
  test_as cortex-a76 cpu_test '*Int8.*/neon_dot'
  test_as max cpu_test '*Kernels.*/neon_dot:*Int8.*/neon_i8mm'
}

# test_armv7 PROGRAM...
test_armv7() {
  local program
  compile_for armv7-standalone "$@"
  for program; do
    qemu-arm -cpu cortex-a7 -L /usr/arm-linux-gnueabihf "build/armv7-standalone/tests/$program" \
      --gtest_brief=1 2>&1 | sed "s/^/cortex-a7 $program: /"
  done
}

# test_runtime TARGET [--quick | --full]
test_runtime() {
  local target=${1:-} depth=${2:-} cpu runtimes
  if [[ $# -gt 2 || ! $depth =~ ^(|--quick|--full)$ ]]; then usage >&2 && exit 2; fi
  runtimes_of "$target"
  case $target$depth in
    windows*)
      test_windows "$depth"
      return
      ;;
    aarch64--quick) test_aarch64_quickly ;;
    armv7--quick) test_armv7 cpu_test ;;
    armv7*) test_armv7 cpu_test image_test ;;
    aarch64*)
      compile_for aarch64 tests
      for cpu in cortex-a72 cortex-a76 max; do
        test_as "$cpu" cpu_test
        test_as "$cpu" image_test
      done
      ;;
    *)
      compile_for x86_64 tests
      ctest --preset x86_64 --parallel "$(nproc)"
      ;;
  esac
  [[ $depth == --quick ]] && return
  build_runtimes "$target"
  task_build
  local suites=(tests/python/test_target_standalone.py)
  [[ $target == armv7 ]] || suites+=(tests/python/test_target.py)
  pytest "${suites[@]}" --target "$target" $depth
}
