// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/edges.h"

#include "kprof/profile/block_hashes.h"

struct func_hashes func_hashes_of(const struct func *func)
{
	return (struct func_hashes){ func->addr, func->hash, block_hashes_text(func) };
}

/* Some compilers give a whole path, which would tie the profile to a build directory. */
const char *symbol_source(const struct symbol *symbol)
{
	return symbol->file && *symbol->file ? basename(symbol->file) : NULL;
}

static void add_to_meta(struct edge_writer *writer, const struct symbol *function, const char *name)
{
	const struct func_hashes *hashes = vec_find(writer->known, function->addr);
	CLEANUP(func_deinit) struct func func = { 0 };
	struct func_hashes fresh = { 0 };

	if (!hashes) {
		func_load_blocks(&func, writer->binary, function);
		fresh = func_hashes_of(&func);
		hashes = &fresh;
	}
	meta_describe(meta_add(&writer->profile->meta, name, function->size, hashes->hash),
		      symbol_source(function), hashes->blocks);
	free(fresh.blocks);
}

static struct fdata_location name_address(struct edge_writer *writer, uint64_t addr)
{
	const struct symtab *symtab = &writer->binary->symtab;
	const struct symbol *function = function_at(symtab, addr);
	struct fdata *fdata = &writer->profile->fdata;

	if (!function) {
		const struct symbol *import = object_import_at(writer->binary, addr);

		return import ? fdata_location(fdata, import->name, 0) : fdata_unknown(fdata);
	}

	uint32_t *number = &writer->names[function - symtab->functions.at];

	if (!*number) {
		AUTO_FREE char *name = bolt_name(function);

		*number = fdata_location(fdata, name, 0).name + 1;
		add_to_meta(writer, function, name);
	}
	return (struct fdata_location){ .name = *number - 1,
					.symbol = true,
					.offset = addr - function->addr };
}

void edge_writer_add(struct edge_writer *writer, const edge_vec *edges)
{
	struct fdata *fdata = &writer->profile->fdata;

	if (!writer->names)
		writer->names =
			xcalloc(writer->binary->symtab.functions.len, sizeof(*writer->names));
	vec_for_each(edge, edges) {
		struct fdata_record record = { .from = name_address(writer, edge->from),
					       .count = edge->count };

		if (fdata->kind == FDATA_BRANCHES) {
			record.to = name_address(writer, edge->to);
			record.mispredicts = edge->mispredicts;
		}
		vec_push(&fdata->records, record);
	}
}

void edge_writer_deinit(struct edge_writer *writer)
{
	free(writer->names);
}
