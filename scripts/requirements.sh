# Sourced by the other scripts. Installs what is missing with apt, or says what to install.

# usage: require PACKAGE CHECK...   (CHECK is a command that succeeds when PACKAGE is not needed)
missing=()
require() {
  "${@:2}" >/dev/null 2>&1 || missing+=("$1")
}

has_libclang() {
  [ -n "${LIBCLANG_PATH:-}" ] || compgen -G '/usr/lib/llvm-*/lib/libclang.so' || compgen -G '/usr/lib*/libclang.so*'
}

require_build_tools() {
  PATH=$PATH:$HOME/.cargo/bin
  if ! command -v cargo >/dev/null; then
    echo "Install Rust 1.89 or later, from https://rustup.rs" >&2
    exit 1
  fi
  require build-essential command -v cc
  require pkg-config command -v pkg-config
  require libopenmpi-dev command -v mpicc
  require openmpi-bin command -v mpirun
  require libclang-dev has_libclang
}

install_missing() {
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null; then
    echo "Install your system's equivalent of these Debian packages: ${missing[*]}" >&2
    exit 1
  fi
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}
