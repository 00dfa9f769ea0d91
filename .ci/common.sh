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

# debian_extract PACKAGE PATH puts one program of a package in $tools/bin.
# Installing the package would start it as a service.
debian_extract() {
	[[ -x $tools/bin/${2##*/} ]] && return
	local unpacked
	unpacked=$(mktemp -d)
	as_root apt-get update -qq
	(cd "$unpacked" && apt-get download -qq "$1" && dpkg-deb --extract "$1"_*.deb .)
	mkdir -p "$tools/bin"
	mv "$unpacked/$2" "$tools/bin/"
	rm -rf "$unpacked"
}

# conda_install NAME PACKAGE... fills $tools/NAME from conda-forge. The stamp is
# written last, so that an interrupted install is done again.
conda_install() {
	local prefix=$tools/$1
	shift
	if [[ $(cat "$prefix/.stamp" 2>/dev/null) != "$*" ]]; then
		rm -rf "$prefix"
		micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
		echo "$*" >"$prefix/.stamp"
	fi
}
