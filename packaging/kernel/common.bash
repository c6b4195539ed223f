# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2034
# What the recipes for the distributions' kernel packages share. See docs/packagers.md.
set -euo pipefail

recipe=$(dirname "$(realpath "$0")")
patches=$(realpath "$recipe/../../../patches")

die() {
	printf '%s: error: %s\n%s: remedy: %s\n' "${0##*/}" "$1" "${0##*/}" "$2" >&2
	exit 2
}

# enter FILE WHAT DIRECTORY PROFILE: goes to the packaging, which FILE marks, and sets $profile.
enter() {
	[ $# -eq 4 ] || die "it takes a directory and a profile" "run: $0 DIRECTORY PROFILE"
	[ -f "$3/$1" ] || die "$3: has no $1" "name $2"
	[[ -s $4 && -s $4.meta ]] ||
		die "$4: the profile or its .meta file is missing" "write both with \`kprof convert\`"
	profile=$(realpath -s -- "$4")
	cd -- "$3" || exit
}

# copy_profile TO
copy_profile() {
	[ "$profile" -ef "$1" ] || cp -- "$profile" "$1"
	[ "$profile.meta" -ef "$1.meta" ] || cp -- "$profile.meta" "$1.meta"
}

# The first two patches, which are the same for every kernel line. The third is for the kernel's own
# package targets, which no distribution uses.
hooks() {
	cat "$patches"/common/*.patch
}

# append FILE TEXT: unless the file has the first line of TEXT, so that a recipe can be applied again.
append() {
	grep -qsxF -- "${2%%$'\n'*}" "$1" || printf '%s\n' "$2" >>"$1"
}

# require_line FILE PATTERN: the recipe has a place in FILE to hold on to.
require_line() {
	grep -qE -- "$2" "$1" ||
		die "$PWD/$1: no line matches '$2'" "this packaging differs from the tested one; see docs/packagers.md"
}

# enter_trial DIRECTORY PROFILE: applies the recipe to a copy of the packaging, and goes there.
enter_trial() {
	[[ $# -eq 2 && -d $1 ]] || die "it takes a directory and a profile" "run: $0 DIRECTORY PROFILE"
	trial=$(realpath -- "$1").trial
	mkdir -p -- "$trial"
	cp -a -- "$1/." "$trial"
	"$recipe/apply" "$trial" "$2"
	cd -- "$trial" || exit
}

# cut_down CONFIG: switches off every option but the recipe's and those of small.config.
cut_down() {
	awk -F= 'NR == FNR { if (/^CONFIG_/) small[$1] = $0; next }
		FNR == 1 && !/CONFIG_/ { print }
		{ name = /^# CONFIG_/ ? substr($0, 3, index($0, " is") - 3) : $1 }
		name !~ /^CONFIG_/ || name in small { next }
		/^CONFIG_KPROF_/ { print; next }
		/=[ym]$| is not set$/ { print "# " name " is not set" }
		END { for (name in small) print small[name] }' "$recipe/../small.config" "$1" >"$1.small"
	mv "$1.small" "$1"
}
