#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# kernel-bolt-link.sh SCRIPT LD KBUILD_LDFLAGS LDFLAGS_vmlinux TARGET: the link that kernel-bolt has
# the kernel's make run. It keeps the relocations. SCRIPT is link-vmlinux.sh.
#
# The result should be the kernel in .tmp_kprof/original.vmlinux, which the user may have recorded
# and built modules for. If it is, .tmp_kprof/reproduced is made. If not, this is a new build, which
# gets a build-id of its own.
#
# shellcheck disable=SC2086,SC2154 # kbuild exports the tools, and each may be several words
set -euf

script=$1 ld=$2 ld_flags=$3 flags="$4 --emit-relocs --discard-none" target=$5
btf=$(dirname "$0")/btf.sh
work=.tmp_kprof
original=$work/original.vmlinux

# The script runs make only to give the banner a new number and date.
export MAKE=true

# link [FLAG]: with the original's BTF, if that was saved.
link() {
	set -- "$script" "$ld" "$ld_flags" "$flags $*" "$target"
	if [ ! -d "$work/btf" ] || ! sh "$btf" reuse "$work/btf" "$target" "$@"; then
		"$@"
	fi
}

# Every byte that is loaded: the code, the data, kallsyms, the banner, the BTF and the build-id.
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
	# The linker's hash would cover the relocations too, so it is told the id.
	id=$($READELF -n "$original" | sed -n 's/.*Build ID: //p')
	link ${id:+--build-id=0x$id}
	if has_same_image; then
		touch "$work/reproduced"
		exit
	fi
fi
link
