#!/bin/sh
# Writes to FILE the licences and notices of all that is linked into bobbin, for
# the GOOS and GOARCH in force. From the root of a clone: sh cmd/bobbin/notices.sh FILE
set -eu
notices=${1:?name the file to write}

packages=$(go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}|{{.Version}}|{{.Dir}}|{{$.Dir}}{{end}}{{end}}' ./cmd/bobbin)

# notices_in prints the paths of one directory's notices.
notices_in() {
	find "$1" -maxdepth 1 -type f ! -name '*.go' \
		\( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -iname 'patents*' \)
}

# list_files prints TITLE|PATH for each notice. A package may have its own, as may any directory above it in its module.
list_files() {
	while IFS='|' read -r module version root dir; do
		if [ -z "$(notices_in "$root")" ]; then
			echo "$0: $module has no licence in $root" >&2
			exit 1
		fi
		while [ "${#dir}" -ge "${#root}" ]; do
			notices_in "$dir" | while read -r path; do
				echo "$module $version: ${path#"$root"/}|$path"
			done
			dir=${dir%/*}
		done
	done
}

files=$(list_files <<-END
	Go|$(go env GOVERSION)|$(go env GOROOT)|$(go env GOROOT)
	$packages
END
)

mkdir -p "$(dirname "$notices")"
{
	echo "Bobbin is built with the software below. Each part is under its own terms."
	echo "$files" | LC_ALL=C sort -u | while IFS='|' read -r title path; do
		printf '\n\n==== %s ====\n\n' "$title"
		cat "$path"
	done
} >"$notices"
