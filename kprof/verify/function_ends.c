// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Control can run past a symbol's end: after a last call that returns, a last WARN, or in assembly.
 * No reference shows that, so wherever the bytes after some code are not as they were, control must
 * be shown to stop, or to reach the same code as before.
 */
#include "kprof/verify/paths.h"

/* Whether only NOPs lie in @range. */
static bool holds_only_nops(const struct verifier *verifier, const struct version *version,
			    struct range range)
{
	const uint8_t *bytes = image_bytes(version->image, range.addr, range_size(range));

	while (range.addr < range.end) {
		if (!bytes)
			return false;

		struct instr instr =
			instr_decode(verifier->disassembler, bytes, range_size(range), range.addr);

		if (instr.kind != INSTR_NOP)
			return false;
		range.addr += instr.len;
		bytes += instr.len;
	}
	return true;
}

/* From the end of @chunk to the next code, or to the end of its section. */
static struct range old_padding(const struct verifier *verifier, const struct text_chunk *chunk)
{
	const struct text_chunk *next = chunk_after(verifier, chunk);

	return (struct range){ chunk->end,
			       next ? next->addr : chunk->section->addr + chunk->section->size };
}

/* Whether control that leaves the new code at @end slides over NOPs into what followed @chunk. */
static bool reaches_same_code(const struct verifier *verifier, const struct text_chunk *chunk,
			      uint64_t end)
{
	const struct text_chunk *next = chunk_after(verifier, chunk);
	const struct section *section = version_text_at(&verifier->new, end - 1);
	const struct section *expected =
		next ? next->new_section : section_counterpart(verifier, chunk->section);

	if (!section || section != expected)
		return false;

	struct range padding = { end, next ? next->new.addr : section->addr + section->size };

	vec_for_range(part, &verifier->parts, padding.addr, padding.end)
		return false;
	return padding.addr <= padding.end && holds_only_nops(verifier, &verifier->new, padding);
}

/* If the old code ran into an int3, it would have ended in an oops, so it is taken not to. */
static void check_end(struct verifier *verifier, struct paths *paths,
		      const struct text_chunk *chunk)
{
	const struct instr *last = version_instr_covering(&verifier->old, chunk->end - 1);
	uint64_t end = chunk->new.end;

	/* Before the link, no code follows the end of a section, so none can be meant. */
	if (!chunk_after(verifier, chunk) && !version_is_linked(&verifier->old))
		return;
	if (!last || (chunk->state == CHUNK_REWRITTEN && !last->partner))
		return;
	if (chunk->state == CHUNK_REWRITTEN)
		end = instr_end(last->partner);
	if (!version_continues(&verifier->old, last) || last->kind == INSTR_INT3 ||
	    !holds_only_nops(verifier, &verifier->old, old_padding(verifier, chunk)) ||
	    reaches_same_code(verifier, chunk, end) || paths_end_at(paths, last))
		return;
	refuse(verifier, "code.runs-on", last->addr,
	       "control may run on past this last instruction, and would now reach other code");
}

/* The boot finds a prefix by its distance from the function. */
static void check_prefix(struct verifier *verifier, const struct text_chunk *prefix)
{
	const struct text_chunk *next = chunk_after(verifier, prefix);

	if (next && next->new_section &&
	    (next->new_section != prefix->new_section ||
	     next->new.addr - prefix->new.addr != next->addr - prefix->addr))
		refuse(verifier, "code.protected", prefix->addr,
		       "this prefix is no longer right before its function");
}

void verify_function_ends(struct verifier *verifier)
{
	CLEANUP(paths_deinit) struct paths paths;

	paths_init(&paths, verifier);
	for_each_rewritten(function, verifier)
		check_end(verifier, &paths, function);
	vec_for_each(gap, &verifier->gaps) {
		const struct text_chunk *chunk = gap->after ? gap->after->origin : NULL;

		if (!chunk || chunk->state != CHUNK_KEPT || gap_is_untouched(gap))
			continue;
		if (chunk->kind == CHUNK_PREFIX)
			check_prefix(verifier, chunk);
		else
			check_end(verifier, &paths, chunk);
	}
}
