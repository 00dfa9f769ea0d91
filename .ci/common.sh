# Sourced by the scripts beside it.

export BOBBIN_CI_TOOLS=${BOBBIN_CI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/bobbin-ci}
tools=$BOBBIN_CI_TOOLS

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

debian_install() {
	if ! dpkg -s "$@" >/dev/null 2>&1; then
		as_root apt-get update -qq
		as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
	fi
}
