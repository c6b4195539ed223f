# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# For tests of what the patch series brings into a kernel's build.

# fixture_with_placeholder OUT: the fixture kernel, with the blank note of the series of kprof 0.1.0.
fixture_with_placeholder() {
	printf '%s\n' '.section .note.kprof, "a", @note' '.balign 4' '.long 6, 512, 1' '.asciz "kprof"' \
		'.balign 4' '.fill 512' | as -o "$1.note.o"
	EXTRA_OBJECT=$1.note.o "$ROOT/tests/fixtures/kernel/build" "$1"
	rm "$1.note.o"
}

# series_of SOURCE: the directory of the patches for that kernel.
series_of() {
	echo "$ROOT/patches/$(awk '$1 == "VERSION" { v = $3 } $1 == "PATCHLEVEL" { print v "." $3; exit }' \
		"$1/Makefile")"
}

# touched_files SOURCE COPY: copies the files of a kernel that its series changes.
touched_files() {
	mkdir "$2"
	sed -n 's,^--- a/,,p' "$(series_of "$1")"/*.patch | tar -c -C "$1" -T - | tar -x -C "$2"
}

# applies_both_ways SOURCE: `git am` and `patch -p1` make the same of the files that they touch.
applies_both_ways() {
	local series git=(git -C am -c user.name=test -c user.email=test@example.org)
	series=$(series_of "$1")
	touched_files "$1" am
	cp -r am by-patch
	"$ROOT/patches/apply" by-patch
	"${git[@]}" init -q
	"${git[@]}" add .
	"${git[@]}" commit -qm kernel
	"${git[@]}" am -q --whitespace=error "$series"/*.patch
	diff -r -x .git am by-patch
	cmp am/scripts/kprof/Kconfig.prof "$ROOT/Kconfig.prof"
}
