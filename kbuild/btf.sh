#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Gives a second link of the same objects the BTF of the first. It runs under the kernel's make.
#
#   btf.sh save DIR VMLINUX                     keeps the BTF of VMLINUX in DIR
#   btf.sh reuse DIR VMLINUX KPROF COMMAND...   runs link-vmlinux.sh, and fails unless the VMLINUX
#                                               that it writes has that BTF
#
# A module's BTF refers to the kernel's types by number, and btf_parse_module() in kernel/bpf/btf.c
# refuses the module if those have changed. `pahole -j` numbers them differently on every run.
#
# shellcheck disable=SC2086,SC2154 # kbuild exports the tools, and each may be several words
set -euf

# extract SECTION VMLINUX FILE
extract() {
	$OBJCOPY -O binary -j "$1" "$2" "$3"
}

save() {
	rm -rf "$1"
	mkdir -p "$1"
	extract .BTF "$2" "$1/BTF"
	extract .BTF_ids "$2" "$1/BTF_ids"
}

# gen_btf() in scripts/link-vmlinux.sh runs $PAHOLE and $OBJCOPY. Those variables, and
# $RESOLVE_BTFIDS, are pointed at copies of this script, which supply the saved BTF: see its end.
reuse() {
	directory=$1 vmlinux=$2 kprof=$3
	shift 3
	rm -f "$directory/placed"
	for tool in pahole objcopy resolve_btfids; do
		cp "$0" "$directory/$tool"
		chmod u+wx "$directory/$tool"
	done
	env BTF_KPROF="$kprof" REAL_PAHOLE="$PAHOLE" PAHOLE="$directory/pahole" \
		REAL_OBJCOPY="$OBJCOPY" OBJCOPY="$directory/objcopy" \
		REAL_RESOLVE_BTFIDS="$RESOLVE_BTFIDS" RESOLVE_BTFIDS="$directory/resolve_btfids" "$@"
	extract .BTF "$vmlinux" "$directory/linked"
	cmp -s "$directory/placed" "$directory/linked"
}

# Each tool's last argument is the file that it writes.
for last; do :; done

case "${0##*/} $* " in
# A link of vmlinux.o can pad the per-CPU variables otherwise than a link of vmlinux.a.
'pahole -J '*) exec "$BTF_KPROF" btf "$last" "${0%/*}/BTF" -o "${0%/*}/placed" ;;
'pahole '*) exec $REAL_PAHOLE "$@" ;;
# This makes the object that brings the BTF into the link.
'objcopy --only-section=.BTF '*)
	exec $REAL_OBJCOPY -I binary -O elf64-x86-64 --strip-all \
		--rename-section .data=.BTF,alloc,load,readonly,contents "${0%/*}/placed" "$last"
	;;
'objcopy --add-section .BTF='*) ;;
'objcopy '*) exec $REAL_OBJCOPY "$@" ;;
# Newer kernels, such as Linux 7.3, resolve the ids before the final link, in scripts/gen-btf.sh.
resolve_btfids*' --btf '*) cp "${0%/*}/BTF_ids" "$last.BTF_ids" ;;
'resolve_btfids '*) exec $REAL_RESOLVE_BTFIDS "$@" ;;
'btf.sh save '* | 'btf.sh reuse '*) "$@" ;;
*) echo "btf.sh: run this through make" >&2 && exit 2 ;;
esac
