# Builds for Windows with MinGW, and tests under wine. Sourced by ./dev.

export FERRY_MINGW=$environment/targets/windows-toolchain
windows_libraries=$environment/targets/windows-libraries

# fetch_debian_source PACKAGE FOLDER: unpacks it there, with Debian's patches.
fetch_debian_source() {
  local apt=$environment/targets/debian-sources options release
  options=(-qq -oDir::State::Lists="$apt/lists" -oDir::Cache="$apt" -oDir::Etc::SourceParts=-
    -oDir::Etc::SourceList="$apt/sources.list" -oAPT::Sandbox::User="$(id -un)")
  if [[ ! -e $apt/updated ]]; then
    mkdir -p "$apt/lists/partial"
    release=$(source /etc/os-release && echo "$VERSION_CODENAME")
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Label: Debian' \
      "Codename: $release" | sort -u >"$apt/sources.list"
    apt-get "${options[@]}" update && touch "$apt/updated"
  fi
  (cd "$2" && apt-get "${options[@]}" source --download-only "$1" && dpkg-source -x ./*.dsc source)
}

# cross_compile SOURCES BUILD [CMAKE_OPTION...]
cross_compile() {
  cmake -S "$1" -B "$2" -G Ninja --toolchain "$PWD/targets/windows.cmake" --install-prefix \
    "$windows_libraries" -DCMAKE_PREFIX_PATH="$windows_libraries" -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_C_FLAGS_RELEASE='-O2 -DNDEBUG' -DCMAKE_CXX_FLAGS_RELEASE='-Os -DNDEBUG' \
    -DCMAKE_POLICY_VERSION_MINIMUM=3.5 -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF "${@:3}"
  cmake --build "$2" --parallel "${FERRY_JOBS:-$(nproc)}" --target "${only:-install}"
}

# compile_library NAME FOLDER
compile_library() {
  local source=$2/source build=$2/build
  if [[ $1 == onnx ]]; then
    python -m pip install --quiet --root-user-action ignore --target "$source" --no-deps \
      --no-compile "onnx==$(version_of onnx)"
    # Only Visual C++ takes that handle as a template's argument.
    sed -i 's/^using ScopedHandle = .*/using ScopedHandle = std::unique_ptr<void, std::integral_constant<void (*)(HANDLE), close_handle>>;/' \
      "$source/onnx/common/scoped_resource.h"
    cat "$source"/onnx-*.dist-info/licenses/{LICENSE,NOTICE} >"$2/copyright"
  elif [[ $1 == mingw-w64 ]]; then
    # The compiler has this one built, but without the notices of all its parts.
    (cd "$2" && apt-get -qq -oAPT::Sandbox::User="$(id -un)" download mingw-w64-common &&
      dpkg -x ./*.deb . && cp usr/share/doc/mingw-w64-common/copyright .)
  else
    fetch_debian_source "$1" "$2"
    cp "$source/debian/copyright" "$2"
  fi
  case $1 in
    zlib | onnx) cross_compile targets/windows-libraries "$build" -DLIBRARY="$1" -DSOURCES="$source" ;;
    libpng1.6) cross_compile "$source" "$build" -DPNG_{SHARED,TESTS,EXECUTABLES}=OFF ;;
    libyaml | utf8proc) cross_compile "$source" "$build" ;;
    pcre2) cross_compile "$source" "$build" -DPCRE2_BUILD_{PCRE2GREP,TESTS}=OFF ;;
    libjpeg-turbo)
      cross_compile "$source" "$build" -D{ENABLE_SHARED,WITH_TURBOJPEG}=OFF -DREQUIRE_SIMD=ON \
        -DCMAKE_ASM_NASM_COMPILER="$FERRY_MINGW/bin/nasm"
      ;;
    libwebp)
      cross_compile "$source" "$build" -DWEBP_USE_THREAD=OFF \
        -DWEBP_BUILD_{ANIM_UTILS,CWEBP,DWEBP,GIF2WEBP,IMG2WEBP,VWEBP,WEBPINFO,WEBPMUX,EXTRAS}=OFF
      ;;
    tiff) cross_compile "$source" "$build" -D{tiff-{tools,tests,contrib,docs},cxx,webp}=OFF ;;
    protobuf)
      only=libprotobuf-lite cross_compile "$source" "$build" -Dprotobuf_BUILD_TESTS=OFF
      cp "$build/libprotobuf-lite.a" "$windows_libraries/lib"
      (cd "$source/src" && find google -name '*.h' -o -name '*.inc' |
        xargs cp --parents -t "$windows_libraries/include")
      ;;
  esac
}

# conda-forge's builds are DLLs that need Visual C++'s runtime. Linked statically, these let
# ferry.dll need nothing but Windows.
ensure_windows_libraries() {
  local name work=$windows_libraries/work
  for name; do
    [[ -e $windows_libraries/licenses-of-debian/$name ]] && continue
    echo "dev: building $name for Windows (once); $work/log has the details" >&2
    rm -rf "$work"
    mkdir -p "$work" "$windows_libraries/licenses-of-debian"
    compile_library "$name" "$work" &>"$work/log"
    cp "$work/copyright" "$windows_libraries/licenses-of-debian/$name"
    rm -rf "$work"
  done
}

# ensure_windows_toolchain PRESET
ensure_windows_toolchain() {
  if ! command -v dpkg-source >/dev/null || [[ $1 == *-tools && ! -x /usr/bin/protoc ]]; then
    echo "dev: windows needs Debian, and: apt-get install dpkg-dev protobuf-compiler wine64 wine" >&2
    exit 2
  fi
  ensure_environment "$FERRY_MINGW" targets/windows-toolchain.yml
  ensure_windows_libraries mingw-w64 zlib libpng1.6 libjpeg-turbo libyaml pcre2 utf8proc
  share_headers "$windows_libraries" fmt
  # With no folder of their own, so that the presets' flags are alike.
  ln -sf -t "$windows_libraries/include" "$environment"/include/onnxruntime/core/session/*.h
  [[ $1 == *-standalone ]] && return
  ensure_windows_libraries libwebp tiff
  ensure_onnxruntime_for win_amd64 "$windows_libraries"
  [[ $1 == *-tools ]] || return 0
  ensure_windows_libraries protobuf onnx
  local version
  for version in 3.11 3.12; do
    CONDA_SUBDIR=win-64 CONDA_OVERRIDE_WIN=10 ensure_environment \
      "$environment/targets/windows-python-$version" "targets/windows-python-$version.yml"
  done
}

# The wheel has the tools, and the runtimes for its own `ferry bundle`.
build_windows_wheel() {
  local runtimes=build/share/ferry/runtimes
  compile_for windows-tools
  FERRY_WHEEL_FROM=$PWD/build/windows-tools FERRY_WHEEL_RUNTIMES="$runtimes/windows $runtimes/windows-standalone" \
    python -m hatchling build --target wheel --directory dist
}

lint_windows() {
  compile_for windows-standalone ferry_core
  python scripts/clang_tidy.py build/windows-standalone src/os/windows tests/cpp/base/windows_test.cpp
}

# Wine's files live in the environment. It has no .NET, no browser and no debugger to offer.
enter_wine() {
  export WINEPREFIX=$environment/targets/wine WINEDEBUG=-all LC_ALL=C.UTF-8
  export WINEDLLOVERRIDES='mscoree,mshtml=;winedbg.exe=d'
  if [[ ! -e $WINEPREFIX/.made-by-dev ]]; then
    wineboot --init &>/dev/null
    wine winecfg -v win10
    wineserver --wait
    touch "$WINEPREFIX/.made-by-dev"
  fi
  # It would otherwise start anew for each program, and hold the first one's streams open.
  wineserver --persistent=60 </dev/null &>/dev/null || true
  wine cmd /c exit </dev/null &>/dev/null
}

# test_under_wine PRESET PROGRAM...
test_under_wine() {
  local program
  compile_for "$@"
  enter_wine
  for program in "${@:2}"; do
    FERRY_ORT_LIBRARY=Z:$PWD/build/$1/bin/ferry.libs/onnxruntime.dll \
      wine "build/$1/tests/$program.exe" --gtest_brief=1 2>&1 | sed "s/^/wine $program: /"
  done
}

# test_windows [--quick | --full]
test_windows() {
  if [[ $1 == --quick ]]; then
    test_under_wine windows-standalone base_test
    build_runtimes windows --standalone
    task_build
    pytest tests/python/test_target_windows_standalone.py --target windows
    return
  fi
  test_under_wine windows-tools {base,cpu,image,runtime,serve,graph,accuracy,noise,choice}_test
  build_runtimes windows
  task_build
  pytest tests/python/test_target_windows*.py --target windows $1
}
