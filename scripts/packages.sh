# shellcheck shell=bash
# Sourced by the other scripts. Installs what is missing by apt or Homebrew, and names it elsewhere.

missing_apt=""
missing_brew=""
missing_names=""

have() { command -v "$1" >/dev/null 2>&1; }

fail() {
    echo "error: $*" >&2
    exit 1
}

# need NAME APT_PACKAGES BREW_PACKAGES TEST...: notes NAME as missing unless TEST succeeds.
need() {
    local name=$1 apt=$2 brew=$3
    shift 3
    if ! "$@" >/dev/null 2>&1; then
        missing_names="$missing_names, $name"
        missing_apt="$missing_apt $apt"
        missing_brew="$missing_brew $brew"
    fi
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        fail "run this as root, then try again: apt-get install$missing_apt"
    fi
}

# shellcheck disable=SC2086 # Package lists are split on purpose.
install_missing() {
    [ -n "$missing_names" ] || return 0
    echo "Installing ${missing_names#, }" >&2
    if have apt-get; then
        # One broken source should not stop an install from the others.
        as_root apt-get update -qq || true
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing_apt >&2
    elif have brew; then
        [ -z "${missing_brew// /}" ] || brew install $missing_brew >&2
    else
        fail "install these with your package manager, then try again: ${missing_names#, }"
    fi
    missing_apt="" missing_brew="" missing_names=""
}

need_to_build() {
    PATH="$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"
    have cargo || fail "Rust is not installed; get it from https://rustup.rs, then try again"
    need "a C compiler" build-essential "" have cc
    need make make "" have make
    need cmake cmake cmake have cmake
    need espeak-ng espeak-ng espeak-ng have espeak-ng
    need curl "curl ca-certificates" curl have curl
}

# Debian packages these recordings. Elsewhere, unpack Asterisk's core sounds and name the folder in ASTERISK_SOUNDS.
recorded_speech=${ASTERISK_SOUNDS:-/usr/share/asterisk/sounds/en_US_f_Allison}

need_recorded_speech() {
    have apt-get || [ -d "$recorded_speech" ] || fail "set ASTERISK_SOUNDS to a folder of Asterisk's core sounds (English, WAV)"
    need "recorded speech" asterisk-core-sounds-en-wav "" test -d "$recorded_speech"
}

# from_conda_forge PREFIX PACKAGE...: installs them afresh into PREFIX. It fails if there is no installer.
from_conda_forge() {
    local prefix=$1 installer
    shift
    for installer in micromamba mamba conda; do
        have "$installer" || continue
        echo "Installing $* from conda-forge into $prefix" >&2
        rm -rf "$prefix"
        "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 && return
    done
    return 1
}

have_postgres() { have initdb || ls /usr/lib/postgresql/*/bin/initdb; }

have_kamailio() { compgen -G "/usr/lib*/*/kamailio/modules/tls.so" || compgen -G "/usr/lib*/kamailio/modules/tls.so"; }

# Under systemd, Debian's package starts a proxy on port 5060 of every interface. The tests start their own on loopback.
need_kamailio() {
    need Kamailio "kamailio kamailio-tls-modules" "" have_kamailio
    if have apt-get && [ -d /run/systemd/system ] && [ ! -e /usr/sbin/kamailio ]; then
        echo "Masking kamailio.service so that installing it starts nothing; \`systemctl unmask kamailio\` undoes that" >&2
        as_root systemctl mask --quiet kamailio.service
    fi
}

python_tools=$PWD/target/tools/python/bin

# need_python PACKAGE...: installs them into an environment of the project's own, whose commands are in $python_tools.
need_python() {
    [ -x "$python_tools/pip" ] || python3 -m venv "${python_tools%/bin}"
    "$python_tools/pip" install --quiet --disable-pip-version-check "$@"
}
