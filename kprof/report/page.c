// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/page.h"

#define PART(name) ".incbin \"kprof/report/page/" name "\"\n"
#define EMBED_TEXT(symbol, parts)                                                \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n" #symbol ":\n" parts \
		".byte 0\n.popsection")

EMBED_TEXT(page_template, PART("page.html"));
EMBED_TEXT(page_style, PART("page.css"));
EMBED_TEXT(page_script, PART("common.js") PART("heatmap.js") PART("code.js") PART("functions.js")
				PART("page.js"));
