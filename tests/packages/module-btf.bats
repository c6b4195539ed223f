#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2154
# Modules with BTF, in a real tree with no fixed build timestamp. See tree.bash and module-btf.config.

load ../support/common
load ../support/patched
load tree

setup() {
	[ -n "${KERNEL_TREE:-}" ] || skip "KERNEL_TREE is not set"
	enter "$BATS_FILE_TMPDIR"
	enabled DEBUG_INFO_BTF_MODULES || skip "KERNEL_TREE has no DEBUG_INFO_BTF_MODULES"
	! enabled MODULE_ALLOW_BTF_MISMATCH || skip "KERNEL_TREE loads modules whatever their BTF"
}

install_modules() {
	rm -rf "$1"
	kernel_make -s modules_install INSTALL_MOD_PATH="$PWD/$1"
}

# loads_from BZIMAGE DIR: a module that is installed there loads, and the kernel takes its BTF.
loads_from() {
	local name=configfs
	boots "$1" --skip counts,ftrace,events,unwind,kprobes \
		--module "$(find "$2" -name "$name.ko*")" -- sh -c "[ -s /sys/kernel/btf/$name ]"
}

# What the kernel's build leaves for the installation, and must not change.
by_products() {
	sha256sum build/{System.map,Module.symvers,modules.builtin*}
}

@test "make; make kernel-bolt; make modules_install installs modules that load" {
	grep -qx CONFIG_CONFIGFS_FS=m build/.config || skip "KERNEL_TREE has no configfs.ko"
	kernel_make -s
	install_modules before
	cp build/vmlinux own.vmlinux
	by_products >by-products
	kprof record --vm "$image" -o own.data
	target kernel-bolt-profile PERF_DATA=own.data
	target kernel-bolt
	install_modules after
	[ "$(note functions)" -gt 100 ]
	loads_from "$image" after
	same "$(build_id build/vmlinux)" "$(jq -r '.boots[0].build_id' boot.json)"
}

@test "modules that were installed before load too, and the baseline is the user's own kernel" {
	[ -d after ] || skip "there is no optimised kernel"
	loads_from "$image" before
	loads_from build/.tmp_kprof/baseline.bzImage before
	same "$(build_id own.vmlinux)" "$(jq -r '.boots[0].build_id' boot.json)"
	by_products | diff by-products -
}

@test "in a patched tree, the recorded kernel's modules load after optimising and splitting" {
	[ -d after ] || skip "there is no optimised kernel"
	"$ROOT/patches/apply" src
	src/scripts/config --file build/.config -e KPROF_BOLT 
	kernel_make -s olddefconfig
	kernel_make -s KPROF_SKIP=1
	install_modules before
	kernel_make -s kernel-bolt-profile
	kernel_make -s bzImage
	[ "$(note functions)" -gt 100 ]
	loads_from "$image" before
	kernel_make -s
	install_modules after
	loads_from "$image" after
	loads_from build/.tmp_kprof/baseline.bzImage after
}
