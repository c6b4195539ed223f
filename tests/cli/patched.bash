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
