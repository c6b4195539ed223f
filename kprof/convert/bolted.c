// SPDX-License-Identifier: GPL-2.0-or-later
/* Names the edges of a program that BOLT rewrote by the code that it had before, as perf2bolt does.
 */
#include "kprof/convert/steps.h"

struct bolted_writer {
	const struct object *binary;
	struct fdata *fdata;
	struct bolt_names names;
};

/* Local functions of one name are now in another order, so their files have to tell them apart. */
static char *original_name(const struct bolted_writer *writer, const struct symbol *function)
{
	for (unsigned int number = 1; function->number && function->file; number++) {
		AUTO_FREE char *name =
			xasprintf("%s/%s/%u", function->name, function->file, number);
		const struct symbol *found = bolt_names_find(&writer->names, name);

		if (!found)
			break;
		if (found == function)
			return xstrdup(name);
	}
	return bolt_name(function);
}

/* The last entry at or before @addr in its part of a function, or NULL. */
static const struct bat_entry *entry_for(const struct object *binary, uint64_t addr)
{
	const struct symbol *part = function_at(&binary->symtab, addr);
	const struct bat_entry *entry = vec_floor(&binary->bat, addr);

	return part && entry && entry->part == part->addr ? entry : NULL;
}

/* BOLT may have changed the instructions of a block, so a source is taken for its entry itself. */
static struct fdata_location locate(struct bolted_writer *writer, uint64_t addr, bool is_source)
{
	const struct bat_entry *entry = entry_for(writer->binary, addr);
	const struct symbol *function =
		function_at(&writer->binary->symtab, entry ? entry->function : addr);

	if (!function)
		return fdata_unknown(writer->fdata);

	AUTO_FREE char *name = original_name(writer, function);

	if (!entry)
		return fdata_location(writer->fdata, name, addr - function->addr);
	return fdata_location(writer->fdata, name,
			      entry->old_offset + (is_source ? 0 : addr - entry->addr));
}

/* A block that BOLT added has no entry, and the original has no edge to it. */
static bool enters_added_block(const struct object *binary, const struct edge *edge)
{
	const struct bat_entry *from = entry_for(binary, edge->from),
			       *to = entry_for(binary, edge->to);

	return from && to && from->function == to->function &&
	       (to->addr != edge->to || to->is_branch);
}

void bolted_add_edges(struct convert_ctx *ctx, const edge_vec *edges)
{
	struct bolted_writer writer = { ctx->binary, .fdata = &ctx->profile->fdata };
	bool has_branches = writer.fdata->kind == FDATA_BRANCHES;

	writer.fdata->bolted = true;
	bolt_names_init(&writer.names, &ctx->binary->symtab);
	vec_for_each(edge, edges) {
		if (has_branches && enters_added_block(ctx->binary, edge))
			continue;

		struct fdata_record record = { .from = locate(&writer, edge->from, has_branches),
					       .count = edge->count,
					       .mispredicts = edge->mispredicts };

		if (has_branches)
			record.to = locate(&writer, edge->to, false);
		vec_push(&writer.fdata->records, record);
	}
	bolt_names_deinit(&writer.names);
}
