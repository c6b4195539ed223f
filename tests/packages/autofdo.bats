#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2154
# `make kernel-autofdo` on a real tree with CONFIG_AUTOFDO_CLANG. See tree.bash.

load ../support/common
load tree

need_autofdo() {
	enabled AUTOFDO_CLANG || skip 'the tree has no CONFIG_AUTOFDO_CLANG'
	profdata=llvm-profdata-$(sed -n 's/^CONFIG_CLANG_VERSION=\(.*\)....$/\1/p' build/.config)
	need "$profdata"
}

# is_built_from AFDO FDATA: Clang had the first, and kprof the second.
is_built_from() {
	"$profdata" show --sample --function=do_syscall_64 "$1" | grep 'sampled lines'
	grep -qF -e "-fprofile-sample-use=" build/kernel/.fork.o.cmd
	grep -q ' .*\.cold$' build/System.map
	same "$(sha256sum <"$2" | cut -c 1-64)" "$(note profile_sha256)"
	[ "$(note functions)" -gt 1000 ]
	boots "$image"
	same "$(build_id build/vmlinux)" "$(jq -r '.boots[0].build_id' boot.json)"
}

# stays_with AFDO: a later make with that profile changes nothing.
stays_with() {
	touch before
	kernel_make CLANG_AUTOFDO_PROFILE="$1"
	same '' "$(find build/vmlinux "$image" -newer before)"
}

# similar PROFILE PROFILE PERCENT
similar() {
	"$profdata" overlap --sample "$1" "$2" |
		awk -v least="$3" '/Whole program profile similarity/ { print; ok = $NF + 0 >= least } END { exit !ok }'
}

@test "one command takes an unpatched tree through both profiles" {
	need_autofdo
	target kernel-autofdo
	is_built_from kernel.afdo kernel.fdata
	stays_with "$PWD/kernel.afdo"
}

@test "the optimised kernel gives the AutoFDO profile that it gave before kprof" {
	need_autofdo
	kprof record --vm build/.tmp_kprof/baseline.bzImage --vmlinux build/.tmp_kprof/linked.vmlinux \
		--seed 1 --format autofdo --profile before.txt
	kprof record --vm "$image" --vmlinux build/vmlinux --seed 1 --format autofdo --profile after.txt
	similar before.txt after.txt 90
}

@test "a module's functions are in the profile" {
	need_autofdo
	[ -e build/drivers/net/dummy.ko ] || skip 'the tree has no dummy.ko'
	kprof record --vm "$image" --vmlinux build/vmlinux --format autofdo --profile dummy.txt \
		--module build/drivers/net/dummy.ko -- cat /proc/net/dev
	grep '^dummy_get_stats64:' dummy.txt
}

@test "one command takes a patched tree through both profiles" {
	need_autofdo
	copy_tree "$BATS_TEST_TMPDIR"
	enter "$BATS_TEST_TMPDIR"
	"$ROOT/patches/apply" src
	src/scripts/config --file build/.config -e KPROF_BOLT
	kernel_make -s olddefconfig
	kernel_make kernel-autofdo
	is_built_from build/kernel.afdo build/kernel.fdata
	stays_with kernel.afdo
}
