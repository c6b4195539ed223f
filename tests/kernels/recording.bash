# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154,SC2034
# `kprof record --vm` on Debian's packaged cloud kernel, whose drivers are modules, with two QEMUs.

# It loads the dummy driver on demand, and writes to its root.
WORKLOAD='busybox ip link add probe0 type dummy && busybox dd if=/dev/zero of=/file bs=64k count=32 &&
	busybox sync && busybox cat /proc/modules'

fetch_packaged() {
	local package
	! is_current "$tree/files" 1 || return 0
	cd "$tree/files" || exit
	unpack_debian bookworm-security 'linux-image-6\.12\.[0-9].*-cloud-amd64-unsigned' "$PWD/kernel"
	/sbin/depmod -b kernel "$(ls kernel/lib/modules)"
	for package in qemu-system-{x86,common}; do
		unpack_debian bookworm-backports "$package" "$PWD/qemu"
	done
	unpack_debian bookworm busybox-static "$PWD/root"
	ln -s busybox root/bin/sh
	(cd root && find . | sort | cpio -o -H newc --quiet | gzip) >initrd.gz
	/sbin/mke2fs -q -t ext4 -d root plain.img 16M >&2
	{
		head -c 446 /dev/zero
		# An empty partition of 1 MiB at 1 MiB, and one of 16 MiB at 2 MiB.
		printf '\0\0\0\0\x83\0\0\0%b' '\0\x08\0\0\0\x08\0\0' '\0\x10\0\0\0\x80\0\0'
		head -c 32 /dev/zero
		printf '\x55\xaa'
	} >partitioned.img
	dd if=plain.img of=partitioned.img bs=1M seek=2 conv=notrunc status=none
	echo 1 >key
}

# record OUTPUT OPTION...
record() {
	cd "$tree/files" || exit
	"$kprof" record --vm kernel/boot/vmlinuz-* --qemu "$qemu" --timeout 3600 -o "$@" -- \
		sh -c "$WORKLOAD" >result 2>messages || fail "$(tail -n 2 messages)"
	grep -q '^kprof: workload: dummy ' messages || fail "the dummy driver was not loaded"
}

check_repeat() {
	local run
	for run in first second; do
		record $run.data --seed 1 --initrd initrd.gz --module vxlan
	done
	grep -q '^kprof: workload: udp_tunnel ' messages || fail "vxlan's dependency was not loaded"
	cmp first.data second.data
	echo "$(stat -c %s first.data) equal bytes from an initramfs"
}

# check_root IMAGE
check_root() {
	local before
	before=$(digest "$tree/files/$1")
	record root.data --root "$1"
	[ "$(digest "$1")" = "$before" ] || fail "$1 was changed"
	sed -n 1p result
}

test_recording() {
	local qemu
	tree=$cache/$name
	for qemu in qemu-system-x86_64 "$tree/files/qemu/usr/bin/qemu-system-x86_64"; do
		column=$name
		[ -e "$tree/files/key" ] || attempt build fetch_packaged
		column="QEMU $("$qemu" --version | grep -m1 -oE '[0-9]+\.[0-9]+' | sed -n 1p)"
		columns+=("$column")
		attempt repeat check_repeat
		attempt root check_root plain.img
		attempt partition check_root partitioned.img
	done
}
