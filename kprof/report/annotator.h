/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What there is to say about a listed instruction, besides its counts. */
#pragma once

#include "kprof/report/disasm.h"
#include "lib/elf/source.h"

#define TARGETS_MAX 3

struct annotator {
	struct profile_view *view;
	size_t capstone; /* its handle */
	struct cs_insn *printed;
};

/* Where a function's code is, from its start. A rewrite changes that. */
struct code_extent {
	uint64_t size, cold_offset, cold_size;
};

/* Zero-initialised means empty. One can be filled again and again. */
struct annotation {
	char *label; /* its place in the function: "+0x12" or "cold+0x4" */
	char *text;  /* in AT&T syntax; empty if there is no code */
	text_vec marks;
	frame_vec frames;
	/* Where it went, if the code does not say: the commonest, and the sum of all. */
	dso_branch_vec targets;
	uint64_t target_total;
};

/* Needs annotator_deinit() even after an error. Trouble with DWARF adds to the view's warnings. */
MUST_CHECK struct error *annotator_init(struct annotator *annotator, struct profile_view *view);
void annotator_deinit(struct annotator *annotator);

void annotate_line(struct annotator *annotator, const struct hist_entry *entry,
		   struct code_extent extent, const struct disasm_line *line,
		   struct annotation *annotation);
void annotation_deinit(struct annotation *annotation);

/* For people, and empty if there is nothing to say. The caller frees each. */
/* "[static call] -> tcp_poll 75%, udp_poll 25%" */
char *annotation_notes(const struct annotation *annotation, const struct profile_view *view);
/* "ipv4/tcp.c:12", the line in the function itself. */
char *annotation_location(const struct annotation *annotation);
/* "skb_put > skb_tail_pointer linux/skbuff.h:34": what was inlined there, and the innermost line.
 * The outermost @elided functions become "...".
 */
char *annotation_inlined(const struct annotation *annotation, size_t elided);
