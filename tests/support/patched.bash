# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# For tests of what the patch series brings into a kernel's build.

# fixture_with_placeholder OUT: the fixture kernel, with the note that kbuild/reserve.S reserves.
fixture_with_placeholder() {
	local copy=$1.source
	cp -r "$ROOT/tests/fixtures/kernel" "$copy"
	sed -i 's/\*(\.note\.gnu\.build-id)/& *(.note.kprof)/' "$copy/vmlinux.lds"
	sed -n '/^#define NOTE_/p; /\.section \.note\.kprof/,$p' "$ROOT/kbuild/reserve.S" \
		>>"$copy/assembly.S"
	"$copy/build" "$1"
	rm -r "$copy"
}

# series_of SOURCE: the directory of the patches for that kernel.
series_of() {
	echo "$ROOT/patches/$(awk '$1 == "VERSION" { v = $3 } $1 == "PATCHLEVEL" { print v "." $3; exit }' \
		"$1/Makefile")"
}

# patch_tree SOURCE: applies its series, with no fuzz.
patch_tree() {
	local patch
	for patch in "$(series_of "$1")"/*.patch; do
		patch -s -d "$1" -p1 -F0 --no-backup-if-mismatch <"$patch"
	done
}

# applies_both_ways SOURCE: `git am` and `patch -p1` make the same of the files that they touch.
applies_both_ways() {
	local series git=(git -C am -c user.name=test -c user.email=test@example.org)
	series=$(series_of "$1")
	mkdir am
	sed -n 's,^--- a/,,p' "$series"/*.patch | tar -c -C "$1" -T - | tar -x -C am
	cp -r am by-patch
	patch_tree by-patch
	"${git[@]}" init -q
	"${git[@]}" add .
	"${git[@]}" commit -qm kernel
	"${git[@]}" am -q --whitespace=error "$series"/*.patch
	diff -r -x .git am by-patch
	cmp am/scripts/kprof/Kconfig.prof "$ROOT/Kconfig.prof"
}
