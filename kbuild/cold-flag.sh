#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# cold-flag.sh SOURCE CONFIG: print the flag that keeps the compiler from making NAME.cold parts,
# if this kernel needs one. GCC makes them in numbers only where __cold is in effect. That is always
# so in Linux 6.1; later it takes a compiler that keeps cold functions aligned, or no alignment.

grep -qx CONFIG_CC_IS_GCC=y "$2" || exit 0
if grep -qsE '^#define __cold[[:space:]]' "$1/include/linux/compiler_attributes.h" ||
	grep -qxE 'CONFIG_(CC_HAS_SANE_FUNCTION_ALIGNMENT=y|FUNCTION_ALIGNMENT=0)' "$2"; then
	echo -fno-reorder-blocks-and-partition
fi
