#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# ld.sh LINKER ARGUMENT...: runs the linker with the optimised vmlinux.o, which lies beside this
# script, in place of the kernel's objects. vmlinux_link() in scripts/link-vmlinux.sh names those as
# vmlinux.o or as vmlinux.a. Any other command runs as it is.
set -eu

work=${0%/*}
replaced='' map=''
for argument; do
	shift
	case $argument in
	vmlinux.o | vmlinux.a) argument=$work/vmlinux.o replaced=1 ;;
	-Map=* | -Wl,-Map=*) map=${argument#*=} ;;
	esac
	set -- "$@" "$argument"
done
[ -n "$replaced" ] || exec "$@"

# The kernel's linker script treats a section that it does not name as an error.
echo 'SECTIONS { .debug.kprof.map 0 : { *(.debug.kprof.map) } }' >"$work/map.lds"
"$@" -T "$work/map.lds"

# scripts/generate_builtin_ranges.awk looks for this name in the link map.
[ -z "$map" ] || sed -i "s,$work/vmlinux\\.o,vmlinux.o," "$map"
