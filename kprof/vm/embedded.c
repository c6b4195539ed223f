// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/embedded.h"

/* rules.mk tells the assembler to look for these paths in the build directory. */
#define EMBED(symbol, path)                          \
	__asm__(".pushsection .rodata\n"             \
		".balign 8\n"                        \
		".globl " #symbol "\n" #symbol ":\n" \
		".quad 2f - 1f\n"                    \
		"1: .incbin \"" path "\"\n"          \
		"2: .popsection")

EMBED(embedded_init, "vm/init");
EMBED(embedded_workload, "vm/workload");
EMBED(embedded_plugin, "vm/plugin.so");
