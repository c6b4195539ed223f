#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2154
# kprof's own make targets on a real tree. See tree.bash.

load ../support/common
load tree

@test "the two targets give an optimised kernel that boots" {
	kernel_make -s bzImage
	kprof record --vm "$image" -o own.data
	target kernel-bolt-profile PERF_DATA=own.data
	target kernel-bolt
	[ "$(note functions)" -gt 100 ]
	boots "$image"
	same "$(build_id build/vmlinux)" "$(jq -r '.boots[0].build_id' boot.json)"
}

@test "a plain make keeps it" {
	touch before
	kernel_make
	same '' "$(find build/vmlinux "$image" -newer before)"
}

@test "the recording of the user's own build still converts" {
	target kernel-bolt-profile PERF_DATA=own.data KPROF_PROFILE=again.fdata
	cmp kernel.fdata again.fdata
}

@test "a profile from QEMU needs one link" {
	target kernel-bolt-profile
	run -0 target kernel-bolt
	same 1 "$(grep -cE '^  LD +vmlinux(\.unstripped)?$' <<<"$output")"
	same "$(sha256sum <kernel.fdata | cut -c 1-64)" "$(note profile_sha256)"
}
