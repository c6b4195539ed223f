# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2034
# What the scripts here share. They exit with 0 for a pass, 1 for a failure, 2 if they could not
# run, and 77 if the kernel's configuration leaves nothing to test.

export LC_ALL=C
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# leave STATUS MESSAGE
leave() {
	echo "${0##*/}: $2" >&2
	exit "$1"
}

need() {
	local program
	for program; do
		command -v "$program" >/dev/null || leave 2 "$program is not installed: run \`make deps\`"
	done
}

# need_dwarf FILE
need_dwarf() {
	local sections
	sections=$(readelf -SW "$1") || exit 2
	[[ $sections == *' .debug_info '* ]] || leave 77 "skipped: $1 has no DWARF"
}

# tool NAME ARGUMENT...: runs a program of tests/tools from $BUILD, or else builds it in build/.
tool() {
	[ -n "${BUILD:-}" ] || make -s -C "$here/../.." "build/tests/tools/$1" >&2 || exit 2
	"${BUILD:-$here/../../build}/tests/tools/$1" "${@:2}"
}
