#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# kernel-bolt-link.sh SCRIPT LD KBUILD_LDFLAGS LDFLAGS_vmlinux TARGET: links vmlinux with its
# relocations. kernel-bolt has the kernel's make run this in place of SCRIPT, link-vmlinux.sh.
#
# The user may have recorded .tmp_kprof/original.vmlinux and built modules for it, so the link tries
# to reproduce that kernel. If it does, it creates .tmp_kprof/reproduced. If not, it links again
# as a new build, with a build-id of its own.
#
# shellcheck disable=SC2086,SC2154 # kbuild exports the tools, and each may be several words
set -euf

script=$1 ld=$2 ld_flags=$3 flags="$4 --emit-relocs --discard-none" target=$5
btf=$(dirname "$0")/btf.sh
work=.tmp_kprof
original=$work/original.vmlinux

# scripts/link-vmlinux.sh runs $MAKE only to rebuild init/version-timestamp.o, which would give the
# banner a new number and date.
export MAKE=true

# link [FLAG]: with the original's BTF, if that was saved.
link() {
	set -- "$script" "$ld" "$ld_flags" "$flags $*" "$target"
	if [ ! -d "$work/btf" ] || ! sh "$btf" reuse "$work/btf" "$target" "$@"; then
		"$@"
	fi
}

# Compares every byte that is loaded: code, data, kallsyms, the banner, the BTF and the build-id.
has_same_image() {
	$OBJCOPY -O binary "$original" "$work/original.bin" &&
		$OBJCOPY -O binary "$target" "$work/new.bin" &&
		cmp -s "$work/original.bin" "$work/new.bin"
}

trap 'rm -rf "$work/btf" "$work/original.bin" "$work/new.bin"' EXIT
rm -rf "$work/btf" "$work/reproduced"

# After an interruption, the objects may have changed since the original was linked.
if [ -e "$original" ] && [ -z "$(find vmlinux.o -newer "$original")" ]; then
	! grep -qx CONFIG_DEBUG_INFO_BTF=y include/config/auto.conf ||
		sh "$btf" save "$work/btf" "$original"
	# The linker would hash the relocations into a new build-id, so it is given the old one.
	id=$($READELF -n "$original" | sed -n 's/.*Build ID: //p')
	link ${id:+--build-id=0x$id}
	if has_same_image; then
		touch "$work/reproduced"
		exit
	fi
fi
link
