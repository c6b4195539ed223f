#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# patches/apply, on the files of a real Linux 6.12.

load ../support/common
load ../support/demo
load ../support/patched

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	need_demo src/Makefile
	touched_files "$DEMO/src" linux
	cp -r linux before
}

apply() {
	"$ROOT/patches/apply" "$@"
}

@test "--check changes nothing, and the series is applied only once" {
	run -0 apply --check linux
	says 'the series for 6.12 applies'
	diff -r before linux
	apply linux
	cmp linux/scripts/kprof/step.sh "$ROOT/kbuild/step.sh"
	cp -r linux once
	run -0 apply linux
	says 'already has the series'
	diff -r once linux
}

@test "a hook with no place is named, and nothing is changed" {
	sed -i s/^Homepage:/Home:/ {before,linux}/scripts/package/mkdebian
	run -1 apply linux
	says 'scripts/package/mkdebian: Hunk #1 FAILED'
	diff -r before linux
	rm linux/arch/Kconfig
	run -1 apply linux
	says 'arch/Kconfig: missing'
}

@test "the series of another release of kprof is not patched over" {
	apply linux
	echo older >linux/scripts/kprof/step.sh
	run -1 apply linux
	says 'another release of kprof'
}

@test "the line comes from the tree: RHEL, one that is untested, one that is too old" {
	echo 'RHEL_MAJOR = 10' >linux/Makefile.rhelver
	run -0 apply --check linux
	says 'the series for rhel10 applies'
	sed -i 's/^VERSION = 6/VERSION = 9/' linux/Makefile
	run -0 apply --check linux
	says 'has not been tested on Linux 9.12'
	sed -i 's/^VERSION = 9/VERSION = 4/' linux/Makefile
	run -1 apply linux
	says 'older than 5.10'
	run -2 apply .
	says "not the top of a kernel's source"
}
