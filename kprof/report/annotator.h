/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Describes an instruction for annotate and the page: its text, patch sites, targets and source
 * lines.
 */
#pragma once

#include "kprof/report/disasm.h"
#include "lib/dwarf/source.h"

#define TARGETS_MAX 3

struct annotator {
	struct profile_view *view;
	const struct addr_map *map; /* of the optimised file, for new code */
	size_t capstone;	    /* capstone's handle */
	struct cs_insn *printed;
};

/* Zero-initialised means empty. annotate_line() replaces what it held before. */
struct annotation {
	char *label; /* its offset in the function: "+0x12" or "cold+0x4" */
	char *text;  /* in AT&T syntax; empty if there is no code */
	text_vec marks;
	frame_vec frames;
	/*
	 * The most frequent targets of a branch whose target is not in its code, and the count of
	 * all its targets.
	 */
	dso_branch_vec targets;
	uint64_t target_total;
};

/* Call annotator_deinit() even after an error. */
MUST_CHECK struct error *annotator_init(struct annotator *annotator, struct profile_view *view);
void annotator_deinit(struct annotator *annotator);

/*
 * @line is from the disassembly of @entry, or of its new code if @moved is not NULL. DWARF that
 * cannot be read adds a warning to the view.
 */
void annotate_line(struct annotator *annotator, const struct hist_entry *entry,
		   const struct moved_func *moved, const struct disasm_line *line,
		   struct annotation *annotation);
void annotation_deinit(struct annotation *annotation);

/* These return text for people, which is empty if there is nothing to say. The caller frees it. */

/* "[static call] -> tcp_poll 75%, udp_poll 25%" */
char *annotation_notes(const struct annotation *annotation, const struct profile_view *view);
/* "ipv4/tcp.c:12": the source line in the outermost function. */
char *annotation_location(const struct annotation *annotation);
/*
 * "skb_put > skb_tail_pointer linux/skbuff.h:34": the functions that were inlined there, and the
 * innermost source line. The outermost @elided of them are shown as "...".
 */
char *annotation_inlined(const struct annotation *annotation, size_t elided);
