# Makes and enters the environment that environment.yml and requirements.txt describe.
# Sourced by ./dev, from the project's root.

environment=${FERRY_ENVIRONMENT:-$PWD/.environment}

# make_environment PREFIX SPEC_FILE
make_environment() {
  local tool
  for tool in micromamba mamba conda; do
    if command -v "$tool" >/dev/null; then
      "$tool" env create --yes --quiet --prefix "$1" --file "$2"
      return
    fi
  done
  local installer
  installer=$(mktemp -d)
  python3 -m venv "$installer"
  "$installer/bin/pip" install --quiet py-rattler pyyaml
  "$installer/bin/python" scripts/make_environment.py "$2" "$1"
  rm -rf "$installer"
}

# ensure_environment PREFIX SPEC_FILE [REQUIREMENTS_FILE]: rebuilds what its files have outdated.
ensure_environment() {
  local prefix=$1 spec=$2 requirements=${3:-}
  if ! cmp -s "$spec" "$prefix/.made-from.yml"; then
    if [[ -n $(ls -A "$prefix" 2>/dev/null) && ! -e $prefix/.made-by-dev ]]; then
      echo "dev: $prefix exists and ./dev did not make it; name another folder" >&2
      exit 2
    fi
    echo "dev: making the environment in $prefix (a few minutes, once)" >&2
    rm -rf "$prefix"
    # Marked on failure too, so that the next try may clear it.
    trap "mkdir -p ${prefix@Q} && touch ${prefix@Q}/.made-by-dev" EXIT
    make_environment "$prefix" "$spec"
    trap - EXIT
    touch "$prefix/.made-by-dev"
    cp "$spec" "$prefix/.made-from.yml"
  fi
  if [[ -n $requirements ]] && ! cmp -s "$requirements" "$prefix/.made-from.txt"; then
    "$prefix/bin/python" -m pip install --quiet --root-user-action ignore -r "$requirements"
    cp "$requirements" "$prefix/.made-from.txt"
  fi
}

# A wheel that is imported first would load the system's libstdc++, which is too old for conda's
# packages: `import onnxruntime, onnx` would fail.
prefer_own_libstdcxx() {
  local packages=("$environment"/lib/python3.??/site-packages)
  [[ -s ${packages[0]}/libstdcxx.pth ]] && return
  echo 'import ctypes, sys; ctypes.CDLL(sys.base_prefix + "/lib/libstdc++.so.6")' \
    >"${packages[0]}/libstdcxx.pth"
}

enter_environment() {
  ensure_environment "$environment" environment.yml requirements.txt
  prefer_own_libstdcxx
  export FERRY_ENVIRONMENT=$environment
  export PATH=$environment/bin:$PATH
  export PYTHONPATH=$PWD/build/python
  export PYTHONNOUSERSITE=1
  export ORT_DISABLE_TELEMETRY=1
  export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
}
