#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Carries a kernel's BTF over to another link of the same objects. It runs under the kernel's make.
#
#   btf.sh save FOLDER VMLINUX               keeps the BTF of VMLINUX in FOLDER
#   btf.sh reuse FOLDER VMLINUX COMMAND...   runs link-vmlinux.sh, and fails unless the VMLINUX that
#                                            it writes has that BTF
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

# Copies of this script stand in for the three tools that make the BTF.
reuse() {
	folder=$1 vmlinux=$2
	shift 2
	for tool in pahole objcopy resolve_btfids; do
		cp "$0" "$folder/$tool"
		chmod u+wx "$folder/$tool"
	done
	env REAL_PAHOLE="$PAHOLE" PAHOLE="$folder/pahole" \
		REAL_OBJCOPY="$OBJCOPY" OBJCOPY="$folder/objcopy" \
		REAL_RESOLVE_BTFIDS="$RESOLVE_BTFIDS" RESOLVE_BTFIDS="$folder/resolve_btfids" "$@"
	extract .BTF "$vmlinux" "$folder/linked"
	cmp -s "$folder/BTF" "$folder/linked"
}

# Each of the tools takes the file that it writes last.
for last; do :; done

case "${0##*/} $* " in
'pahole -J '*) ;;
'pahole '*) exec $REAL_PAHOLE "$@" ;;
# This makes the object that brings the BTF into the link.
'objcopy --only-section=.BTF '*)
	exec $REAL_OBJCOPY -I binary -O elf64-x86-64 --strip-all \
		--rename-section .data=.BTF,alloc,load,readonly,contents "${0%/*}/BTF" "$last"
	;;
'objcopy --add-section .BTF='*) ;;
'objcopy '*) exec $REAL_OBJCOPY "$@" ;;
# scripts/gen-btf.sh, as in Linux 7.3, resolves the ids before the final link.
resolve_btfids*' --btf '*) cp "${0%/*}/BTF_ids" "$last.BTF_ids" ;;
'resolve_btfids '*) exec $REAL_RESOLVE_BTFIDS "$@" ;;
'btf.sh save '* | 'btf.sh reuse '*) "$@" ;;
*) echo "btf.sh: run this through make" >&2 && exit 2 ;;
esac
