#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# What the guest can be given: an initramfs, a disk, modules, CPUs and places to probe.

load ../support/common
load ../support/demo

setup() {
	need_demo baseline.bzImage optimized.bzImage optimized.vmlinux linked.vmlinux build/fs/minix/minix.ko
	need qemu-system-x86_64
	cd "$BATS_TEST_TMPDIR" || return
}

@test "a workload runs from the user's initramfs, with modules by name, by CPU and on demand" {
	need cpio /sbin/depmod
	local release
	release=$(<"$DEMO/build/include/config/kernel.release")
	mkdir -p boot "lib/modules/$release" root/usr/bin
	cp "$DEMO/baseline.bzImage" boot/vmlinuz
	cp "$DEMO"/build/{fs/minix/minix.ko,drivers/net/dummy.ko,modules.builtin*} "lib/modules/$release"
	# The alias of crc32c-intel, which asks for SSE 4.2.
	objcopy -O binary -j .modinfo "$DEMO/build/lib/crc8.ko" modinfo
	printf 'alias=cpu:type:x86,ven*fam*mod*:feature:*0094*\0' >>modinfo
	objcopy --update-section .modinfo=modinfo "$DEMO/build/lib/crc8.ko" "lib/modules/$release/crc8.ko"
	/sbin/depmod -b . "$release"
	gcc -static -o root/usr/bin/only-there -x c - <<-'END'
		#include <stdio.h>
		#include <sys/mount.h>
		int main(void)
		{
			FILE *modules;
			mount("none", "/tmp", "minix", 0, NULL);
			modules = fopen("/proc/modules", "r");
			for (int c; (c = getc(modules)) != EOF;)
				putchar(c);
		}
	END
	(cd root && find . | cpio -o -H newc --quiet | gzip -1) >initrd.gz

	run -0 kprof record --vm boot/vmlinuz --initrd initrd.gz --module dummy --period 61 -- only-there
	says 'workload: dummy '
	says 'workload: minix '
	says 'workload: crc8 '

	# The request for minix is in the profile, and so is what follows. The loading is not.
	kprof convert "$DEMO/linked.vmlinux" -p perf.data -o profile
	grep -q ' __request_module ' profile
	grep -q ' seq_read_iter ' profile
	run -1 grep -E ' (load_module|apply_relocate_add)[/ ]' profile
}

@test "an initramfs that the kernel cannot unpack is an error" {
	echo 'no archive' >initrd
	run -2 kprof record --vm "$DEMO/baseline.bzImage" --initrd initrd -- true
	says 'initrd: the kernel says: '
	says CONFIG_RD_
}

@test "a workload runs from a root image, which stays as it was" {
	mkdir -p root/bin
	gcc -static -o root/bin/only-there -x c - <<<'int main(void) { return creat("/new", 0600) < 0 || (sync(), 0); }' -w
	/sbin/mke2fs -q -t ext4 -d root 'root, 1' 16M
	cp 'root, 1' before
	kprof record --vm "$DEMO/baseline.bzImage" --root 'root, 1' --profile profile --vmlinux "$DEMO/linked.vmlinux" \
		-- only-there
	grep -q ' virtio_queue_rq' profile
	cmp before 'root, 1'
	run -1 kprof record --vm "$DEMO/baseline.bzImage" --root 'root, 1' --append pci=off -- only-there
	says VIRTIO_BLK
}

@test "two CPUs run into probes in rewritten code, and --skip leaves steps out" {
	run -0 --separate-stderr kprof boot "$DEMO/optimized.bzImage" --vmlinux "$DEMO/optimized.vmlinux" \
		--cpus 2 --skip kaslr,ftrace --skip events,counts --append nokaslr --json -- sh -c '[ $(nproc) = 2 ]'
	same '2 null skipped skipped ok ok' "$(jq -r '.boots[0] | [.cpus, .emulator_counts,
		(.steps | .ftrace, .events, .unwind, .kprobes | .status)] | map(tostring) | join(" ")' <<<"$output")"
	[[ $(jq -r '.boots[0].steps.kprobes.detail' <<<"$output") =~ ([0-9]+)\ hit ]]
	[ "${BASH_REMATCH[1]}" -gt 100 ]
}

@test "--vmlinux must be the optimised kernel that is booted" {
	run -2 kprof boot "$DEMO/baseline.bzImage" --vmlinux "$DEMO/linked.vmlinux"
	says 'has no code map'
	cat >qemu <<-'END'
		#!/bin/bash
		[[ $* =~ file:([^\ ]+)\ -serial\ file:[^\ ]+$ ]]
		printf 'release 6.12.0\nkernel ffffffff81200000 0 0123456789\ndone\n' >"${BASH_REMATCH[1]}"
	END
	chmod +x qemu
	run -2 kprof boot "$DEMO/baseline.bzImage" --vmlinux "$DEMO/optimized.vmlinux" --skip counts --qemu ./qemu
	says 'has another build-id than'
}
