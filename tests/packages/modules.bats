#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2154,SC2016
# Optimised modules in a real tree, without the patches and then with them. See tree.bash, and for
# two small trees module-btf.config and module-sig.config.

load ../support/common
load ../support/patched
load tree

PROFILED=build/fs/binfmt_misc.ko
OTHER=build/fs/configfs/configfs.ko

# It runs files through binfmt_misc, and checks what comes out.
WORKLOAD='set -e
	mkdir /tmp/m && mount -t binfmt_misc none /tmp/m
	echo ":by-name:E::txt::/bin/cat:" >/tmp/m/register
	echo ":by-magic:M::magic::/bin/cat:" >/tmp/m/register
	echo words >/tmp/a.txt && echo magic >/tmp/b && chmod +x /tmp/a.txt /tmp/b
	for round in 1 2 3 4 5 6 7 8; do
		[ "$(/tmp/a.txt) $(/tmp/b)" = "words magic" ]
		read -r state </tmp/m/by-magic && [ "$state" = enabled ]
	done'

setup() {
	[ -n "${KERNEL_TREE:-}" ] || skip "KERNEL_TREE is not set"
	enter "$BATS_FILE_TMPDIR"
	[ "$(grep -cxE 'CONFIG_(BINFMT_MISC|CONFIGFS_FS)=m' build/.config)" = 2 ] ||
		skip "KERNEL_TREE lacks binfmt_misc.ko or configfs.ko"
	[ -e linked.ko ] || [ "$BATS_TEST_NUMBER" = 1 ] || skip "there is no profile"
}

is_optimized() {
	readelf -SW "$1" | grep -qF .kprof.map
}

# Installs the modules below "root", and sets $guest to the options that run the workload with them.
install_modules() {
	rm -rf root
	kernel_make -s modules_install INSTALL_MOD_PATH="$PWD/root" INSTALL_MOD_STRIP=1 DEPMOD=/sbin/depmod
	guest=(--modules root/lib/modules/* --module binfmt_misc --module configfs)
}

# The installed modules load, with their BTF if the kernel has that, and do their work.
modules_work() {
	local has_btf=true
	! enabled DEBUG_INFO_BTF_MODULES || has_btf='[ -s /sys/kernel/btf/binfmt_misc ]'
	install_modules
	boots "$image" --skip counts,ftrace,events,unwind,kprobes "${guest[@]}" -- \
		sh -c "$WORKLOAD; $has_btf"
}

@test "make kernel-bolt optimises the profiled module, and does not touch the other" {
	kernel_make -s
	install_modules
	kprof record --vm "$image" -o own.data --period 37 "${guest[@]}" -- sh -c "$WORKLOAD"
	target kernel-bolt-profile PERF_DATA=own.data
	kprof convert build/vmlinux -p own.data -o no-modules.fdata
	cp $PROFILED linked.ko
	touch before
	target kernel-bolt
	is_optimized $PROFILED
	kprof verify linked.ko $PROFILED
	same '' "$(find $OTHER -newer before)"
	modules_work
}

@test "a plain make keeps that, and a second kernel-bolt leaves the modules alone" {
	touch before
	kernel_make
	same '' "$(find build/vmlinux "$image" $PROFILED $OTHER -newer before)"
	target kernel-bolt
	same '' "$(find $PROFILED $OTHER -newer before)"
}

@test "after a new link the modules still load, and kernel-bolt optimises them again" {
	touch build/vmlinux.o
	kernel_make -s
	modules_work
	target kernel-bolt
	is_optimized $PROFILED
	kprof verify build/.tmp_kprof/modules/fs/binfmt_misc.ko.linked $PROFILED
}

@test "the patches leave those modules alone while their option is off" {
	"$ROOT/patches/apply" src
	kernel_make -s olddefconfig
	target kernel-bolt
	kernel_make -s
	is_optimized $PROFILED
}

@test "a patched tree installs optimised modules that load" {
	cp kernel.fdata* build
	src/scripts/config --file build/.config -e KPROF_BOLT 
	kernel_make -s olddefconfig
	enabled KPROF_MODULES
	rm -r build/.tmp_kprof $PROFILED
	kernel_make -s
	is_optimized $PROFILED
	run ! is_optimized $OTHER
	modules_work
	touch before
	kernel_make -s
	same '' "$(find build/vmlinux $PROFILED $OTHER -newer before)"
}

@test "what is installed is the optimised module, signed and compressed" {
	enabled MODULE_SIG_FORCE && enabled MODVERSIONS && enabled MODULE_COMPRESS_XZ ||
		skip "KERNEL_TREE lacks MODULE_SIG_FORCE, MODVERSIONS or MODULE_COMPRESS_XZ"
	xz -dc root/lib/modules/*/kernel/fs/binfmt_misc.ko.xz >installed.ko
	is_optimized installed.ko
	same '~Module signature appended~' "$(tail -c 28 installed.ko)"
	run -1 kprof boot "$image" --skip counts --module $PROFILED
	says 'Key was rejected'
}

@test "a profile that differs only in a module's part links no vmlinux" {
	kernel_make -s KPROF_PROFILE="$PWD/no-modules.fdata"
	run ! is_optimized $PROFILED
	touch before
	kernel_make -s
	is_optimized $PROFILED
	same '' "$(find build/vmlinux "$image" $OTHER -newer before)"
}

@test "KPROF_SKIP=1, and switching the option off, restore the module" {
	kernel_make -s modules KPROF_SKIP=1 KPROF=absent
	run ! is_optimized $PROFILED
	kernel_make -s modules
	is_optimized $PROFILED
	src/scripts/config --file build/.config -d KPROF_MODULES
	kernel_make -s olddefconfig modules
	run ! is_optimized $PROFILED
	src/scripts/config --file build/.config -e KPROF_MODULES
	kernel_make -s olddefconfig
}

@test "a build from scratch installs the same bytes" {
	# shellcheck disable=SC2034
	banner=("${fixed_banner[@]}")
	# After `make clean`, certs/Makefile would make a new key.
	if enabled MODULE_SIG; then
		cp build/certs/signing_key.pem key.pem
		src/scripts/config --file build/.config --set-str MODULE_SIG_KEY "$PWD/key.pem"
		kernel_make -s olddefconfig
	fi
	rm build/.vmlinux*.cmd $PROFILED $OTHER
	kernel_make -s
	install_modules
	mv root first
	cp "$image" first.bzImage
	kernel_make -s clean
	kernel_make -s
	is_optimized $PROFILED
	install_modules
	diff -r --no-dereference first root
	cmp first.bzImage "$image"
}
