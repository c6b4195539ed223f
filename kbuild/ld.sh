#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# ld.sh LINKER ARGUMENT...: runs the linker with the optimised vmlinux.o, which lies beside this
# script, in place of the kernel's objects. Any other command runs as it is.
#
# vmlinux_link() in scripts/link-vmlinux.sh names the objects as vmlinux.o or vmlinux.a. Before
# Linux 6.1 it may list the archives that vmlinux.o was made from.
set -eu

work=${0%/*}
archives=" ${KBUILD_VMLINUX_OBJS:-} vmlinux.o vmlinux.a "
replaced='' map=''
case " $* " in *' -r '*) exec "$@" ;; esac
for argument; do
	shift
	case $argument in -Map=* | -Wl,-Map=*) map=${argument#*=} ;; esac
	case $archives in
	*" $argument "*)
		[ -z "$replaced" ] || continue
		argument=$work/vmlinux.o replaced=1
		;;
	esac
	set -- "$@" "$argument"
done
[ -n "$replaced" ] || exec "$@"

# Before Linux 6.1, link-vmlinux.sh has only just made vmlinux.o.
[ -e "$work/vmlinux.o" ] || sh "$KPROF_LINKING" optimize

# The kernel's linker script treats a section that it does not name as an error.
echo 'SECTIONS { .debug.kprof.map 0 : { *(.debug.kprof.map) } }' >"$work/map.lds"
"$@" -T "$work/map.lds"

# scripts/generate_builtin_ranges.awk looks for this name in the link map.
[ -z "$map" ] || sed -i "s,$work/vmlinux\\.o,vmlinux.o," "$map"
