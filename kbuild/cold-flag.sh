#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# cold-flag.sh SOURCE CONFIG: print the flag that keeps the compiler from making NAME.cold parts,
# if this kernel needs one. GCC makes many such parts only if the kernel's __cold macro expands to
# the cold attribute. In Linux 6.1 it always does (include/linux/compiler_attributes.h). Later it
# does only if GCC keeps cold functions aligned, or none are aligned (compiler_types.h).

grep -qx CONFIG_CC_IS_GCC=y "$2" || exit 0
if grep -qsE '^#define __cold[[:space:]]' "$1/include/linux/compiler_attributes.h" ||
	grep -qxE 'CONFIG_(CC_HAS_SANE_FUNCTION_ALIGNMENT=y|FUNCTION_ALIGNMENT=0)' "$2"; then
	echo -fno-reorder-blocks-and-partition
fi
