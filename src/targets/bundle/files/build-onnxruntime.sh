#!/bin/sh
# Builds an ONNX Runtime for {target} that loads only .ort files, with only model.ort's operators.
# Any further flags go to ONNX Runtime's build.sh, which downloads its own dependencies.
set -eu
target={target}
version={onnxruntime}

if [ ! -f "${1:-}/build.sh" ]; then
  echo "usage: $0 SOURCE_FOLDER [FLAG...], after" >&2
  echo "  git clone --depth 1 --branch v$version https://github.com/microsoft/onnxruntime" >&2
  exit 2
fi
bundle=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
source=$(CDPATH='' cd -- "$1" && pwd)
build=$source/build/ferry-$target
config=$bundle/required_operators.config
shift

found=$(tr -d '\r' <"$source/VERSION_NUMBER")
if [ "$found" != "$version" ]; then
  echo "$source is ONNX Runtime $found, and model.ort was made by $version; check out v$version" >&2
  exit 2
fi

if [ "$(uname -m)" != "$target" ]; then
  set -- --cmake_extra_defines "CMAKE_TOOLCHAIN_FILE=$bundle/share/ferry/$target-linux.cmake" "$@"
fi
if ! grep -q '^ai\.onnx\.ml;' "$config"; then set -- --disable_ml_ops "$@"; fi
# Older releases have neither the telemetry nor the flag.
if grep -qs -e --no_telemetry "$source/tools/ci_build/build_args.py"; then
  set -- --no_telemetry "$@"
fi

# Exceptions stay on: without them, a bad input would end the program.
"$source/build.sh" --build_dir "$build" --config MinSizeRel --build_shared_lib --parallel \
  --update --build --skip_tests --allow_running_as_root --compile_no_warning_as_error --enable_lto \
  --include_ops_by_config "$config" --minimal_build \
  --cmake_extra_defines onnxruntime_BUILD_UNIT_TESTS=OFF CMAKE_SHARED_LINKER_FLAGS=-s "$@"

# From this, `ferry bundle` knows which operators the library has.
cp "$config" "$build/MinSizeRel/"
echo "Now bundle the model again, adding: --ort-library $build/MinSizeRel/libonnxruntime.so"
