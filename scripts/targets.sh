# Builds and tests the runtimes that bundles are made of. Sourced by ./dev.

export FERRY_TOOLCHAIN=$environment/targets/aarch64-toolchain
aarch64_libraries=$environment/targets/aarch64-libraries

# The same ONNX Runtime as this machine's, so that both read one .ort file.
ensure_aarch64_onnxruntime() {
  local version
  version=$(python -c 'from importlib.metadata import version; print(version("onnxruntime"))')
  [[ -d $aarch64_libraries/wheels/onnxruntime-$version.dist-info ]] && return
  rm -rf "$aarch64_libraries/wheels"
  python -m pip install --quiet --root-user-action ignore --target "$aarch64_libraries/wheels" \
    --platform manylinux_2_28_aarch64 --only-binary :all: --no-deps --no-compile \
    "onnxruntime==$version"
}

ensure_aarch64_toolchain() {
  ensure_environment "$FERRY_TOOLCHAIN" targets/aarch64-toolchain.yml
  CONDA_SUBDIR=linux-aarch64 CONDA_OVERRIDE_GLIBC=2.28 \
    ensure_environment "$aarch64_libraries" targets/aarch64-libraries.yml
  ensure_aarch64_onnxruntime
  # Headers alone are the same for every CPU, but must not bring this machine's others with them.
  mkdir -p "$aarch64_libraries/share/cmake"
  ln -sf -t "$aarch64_libraries/include" \
    "$environment"/include/{boost,CLI,hwy,nlohmann,onnxruntime,utf8,utf8.h}
  cp -pR -t "$aarch64_libraries/share/cmake" "$environment"/share/cmake/{CLI11,nlohmann_json}
}

# compile_for TARGET [CMAKE_TARGET...]
compile_for() {
  case ${1:-} in
    aarch64) ensure_aarch64_toolchain ;;
    x86_64) ;;
    *) echo "dev: --target takes aarch64 or x86_64" >&2 && exit 2 ;;
  esac
  build_preset "$1" "build/$1" "${@:2}"
}

# build_runtime TARGET: leaves it where `ferry bundle` looks, and as an archive.
build_runtime() {
  compile_for "${1:-}"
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

prepare_neon_bench() {
  ensure_environment "$environment/targets/llvm" targets/llvm.yml
  compile_for aarch64 ferry_cpu
}

# test_as CPU PROGRAM [FILTER]. Not through CTest, which would list the tests once for all cores.
test_as() {
  "$FERRY_TOOLCHAIN/bin/qemu-execve-aarch64" -cpu "$1" \
    -L "$FERRY_TOOLCHAIN/aarch64-conda-linux-gnu/sysroot" "build/aarch64/tests/$2" \
    --gtest_brief=1 --gtest_filter="${3:-*}" 2>&1 | sed "s/^/$1 $2: /"
}

# The engine alone, and on each core what the one before it cannot run.
test_aarch64_quickly() {
  compile_for aarch64 cpu_test
  test_as cortex-a72 cpu_test
  test_as cortex-a76 cpu_test '*Int8.*/neon_dot'
  test_as max cpu_test '*Kernels.*/neon_dot:*Int8.TheLargest*'
}

# test_runtime TARGET [--quick | --full]
test_runtime() {
  local target=${1:-} depth=${2:-} cpu
  if [[ $# -gt 2 || ! $depth =~ ^(|--quick|--full)$ ]]; then usage >&2 && exit 2; fi
  if [[ $target == aarch64 && $depth == --quick ]]; then
    test_aarch64_quickly
    return
  fi
  compile_for "$target" tests
  if [[ $target == aarch64 ]]; then
    for cpu in cortex-a72 cortex-a76 max; do
      test_as "$cpu" cpu_test
      test_as "$cpu" image_test
    done
  else
    ctest --preset "$target" --parallel "$(nproc)"
  fi
  [[ $depth == --quick ]] && return
  build_runtime "$target"
  task_build
  pytest tests/python/test_target.py --target "$target" $depth
}
