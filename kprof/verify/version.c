// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/verify/version.h"

bool section_is_text(const struct section *section)
{
	return section_is_code(section) &&
	       (!(section->flags & SHF_WRITE) || strstr(section->name, "text"));
}

const struct section *version_text_at(const struct version *version, uint64_t addr)
{
	const struct section *section = image_section_at(version->image, addr);

	return section && section_is_text(section) ? section : NULL;
}

const struct section *version_text_of(const struct version *version, const struct symbol *symbol)
{
	const struct image *image = version->image;

	if (symbol->section >= image->sections.len ||
	    !section_is_text(&image->sections.at[symbol->section]))
		return NULL;
	return &image->sections.at[symbol->section];
}

bool table_names_instructions(const struct table *table)
{
	switch (table->id) {
	case TABLE_ALTERNATIVES:
	case TABLE_PARAVIRT:
	case TABLE_STATIC_KEYS:
	case TABLE_STATIC_CALLS:
	case TABLE_EXCEPTIONS:
	case TABLE_BUGS:
	case TABLE_SMP_LOCKS:
	case TABLE_RETPOLINE_SITES:
	case TABLE_RETURN_SITES:
	case TABLE_CALL_SITES:
	case TABLE_CFI_TRAPS:
	case TABLE_ENDBR_SEALS:
	case TABLE_FTRACE_SITES:
	case TABLE_RUNTIME_CONSTANTS:
		return true;
	default:
		return false;
	}
}

/* scripts/sorttable.c sorts these two and ORC. */
bool version_sorts(const struct version *version, const struct table *table)
{
	return version_is_linked(version) &&
	       (table->id == TABLE_EXCEPTIONS || table->id == TABLE_FTRACE_SITES);
}

static void index_tables(struct version *version)
{
	tables_find(&version->tables, version->image);
	vec_for_each(table, &version->tables) {
		for (size_t index = 0; index < table->count; index++) {
			for (int field = 0; field < FIELD_COUNT; field++) {
				uint64_t addr = table_get(table, index, field);

				if (addr)
					vec_push(&version->table_refs,
						 (struct table_ref){ addr, table, index, field });
			}
		}
	}
	vec_sort_by_key(&version->table_refs);
}

static void find_patched(struct version *version)
{
	vec_for_each(ref, &version->table_refs) {
		struct range site = { ref->addr, ref->addr };
		struct range *last = version->patched.len ? vec_last(&version->patched) : NULL;

		if (ref->table->id == TABLE_ALTERNATIVES && ref->field == FIELD_SITE)
			site.end += alternative_site_length(ref->table, ref->index);
		else if (ref->table->id == TABLE_PARAVIRT)
			site.end += paravirt_site_length(ref->table, ref->index);
		if (last && site.addr < last->end)
			last->end = MAX(last->end, site.end);
		else if (site.end > site.addr)
			vec_push(&version->patched, site);
	}
}

/* The register that a retpoline thunk is named after, as in __x86_indirect_thunk_rax. */
static uint8_t retpoline_register(const char *name)
{
	if (!starts_with(name, "__x86_indirect_") &&
	    !(starts_with(name, "__") && strstr(name, "_retpoline_")))
		return GPR_NONE;
	return gpr_named(strrchr(name, '_') + 1);
}

static void find_known_targets(struct version *version)
{
	vec_for_each(symbol, &version->image->symbols) {
		struct known_target target = { .addr = symbol->addr,
					       .reg = retpoline_register(symbol->name) };

		if (target.reg != GPR_NONE)
			target.kind = TARGET_RETPOLINE;
		else if (strcmp(symbol->name, "__x86_return_thunk") == 0)
			target.kind = TARGET_RETURN_THUNK;
		else if (starts_with(symbol->name, "__SCT__"))
			target.kind = TARGET_STATIC_CALL;
		else if (strcmp(symbol->name, "__fentry__") == 0)
			target.kind = TARGET_FENTRY;
		else
			continue;
		vec_push(&version->known_targets, target);
	}
	vec_sort_by_key(&version->known_targets);
}

struct error *version_open(struct version *version, const struct image *image)
{
	*version = (struct version){ .image = image };
	if (image->machine != EM_X86_64 || !image->is_64bit)
		return error_failed("%s: only x86-64 files can be verified", image->path);
	TRY(relocs_read(&version->relocs, version->image));
	index_tables(version);
	find_patched(version);
	find_known_targets(version);
	version->orc_error = orc_read(&version->orc, version->image);
	if (!version_is_linked(version))
		orc_sort(&version->orc.entries);
	return NULL;
}

void version_close(struct version *version)
{
	vec_free(&version->relocs);
	vec_free(&version->tables);
	vec_free(&version->table_refs);
	vec_free(&version->patched);
	vec_free(&version->known_targets);
	orc_deinit(&version->orc);
	error_free(version->orc_error);
	vec_free(&version->code);
}

const struct table_ref *version_site(const struct version *version, enum table_id id, uint64_t addr)
{
	vec_for_range(ref, &version->table_refs, addr, addr + 1)
		if (ref->table->id == id && ref->field == FIELD_SITE)
			return ref;
	return NULL;
}

struct range replacement_of(const struct table_ref *alternative)
{
	uint64_t addr = table_ref_get(alternative, FIELD_TARGET);

	return (struct range){ addr, addr + alternative_replacement_length(alternative->table,
									   alternative->index) };
}

/* Marks the instructions of @range that the tables describe. */
static void mark_sites(struct version *version, struct range range)
{
	const struct range *first = vec_floor(&version->patched, range.addr);

	vec_for_range(ref, &version->table_refs, range.addr, range.end) {
		struct instr *instr = version_instr_covering(version, ref->addr);

		if (instr)
			instr->has_site = true;
		if (ref->table->id != TABLE_ALTERNATIVES || ref->field != FIELD_TARGET)
			continue;
		instr = version_instr_covering(version, replacement_of(ref).end - 1);
		if (instr && instr->addr >= ref->addr)
			instr->ends_replacement = true;
	}
	vec_for_range(site, &version->patched, first ? first->addr : 0, range.end)
		vec_for_range(instr, &version->code, site->addr, site->end)
			instr->patched = true;
}

void version_decode(struct version *version, struct disassembler *disassembler,
		    const struct section *section, struct range range)
{
	for (uint64_t addr = range.addr; addr < range.end; addr += vec_last(&version->code)->len)
		vec_push(&version->code,
			 instr_decode(disassembler, section->data + (addr - section->addr),
				      range.end - addr, addr));
	mark_sites(version, range);
}

struct instr *version_instr_covering(const struct version *version, uint64_t addr)
{
	struct instr *instr = vec_floor(&version->code, addr);

	return instr && addr < instr_end(instr) ? instr : NULL;
}

struct instr *version_next(const struct version *version, const struct instr *instr)
{
	size_t next = instr - version->code.at + 1;

	if (next == version->code.len || version->code.at[next].addr != instr_end(instr))
		return NULL;
	return &version->code.at[next];
}

const struct known_target *version_known_target(const struct version *version,
						const struct instr *instr)
{
	return instr_is_direct_branch(instr) ? vec_find(&version->known_targets, instr->target) :
					       NULL;
}

uint64_t version_key_target(const struct version *version, const struct instr *instr)
{
	const struct table_ref *key =
		instr->has_site ? version_site(version, TABLE_STATIC_KEYS, instr->addr) : NULL;

	return key ? table_ref_get(key, FIELD_TARGET) : 0;
}

uint64_t version_jump_target(const struct version *version, const struct instr *instr)
{
	uint64_t key_target = version_key_target(version, instr);

	if (key_target)
		return key_target;
	return instr_is_direct_jump(instr) ? instr->target : 0;
}

bool version_continues(const struct version *version, const struct instr *instr)
{
	return instr_falls_through(instr) || instr->patched || version_key_target(version, instr);
}
