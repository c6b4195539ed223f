// SPDX-License-Identifier: GPL-2.0-or-later
/* Every entry of a table that names instructions must have gone with its instruction. */
#include "kprof/verify/verifier.h"
#include "lib/base/cursor.h"

#define SHORT_KEY_SIZE 2
#define LONG_KEY_SIZE 5
/* The word after an exception's two addresses. */
#define EXCEPTION_DATA_AT 8

/* An entry of an old table, and the entry of the new table that stands for it. */
struct entry_pair {
	const struct table *old, *new;
	size_t old_index, new_index;
};

struct sorted_entry {
	uint64_t addr;
	size_t index;
};

typedef VEC(struct sorted_entry) sorted_entries;

bool is_sorted_data(const struct verifier *verifier, uint64_t addr)
{
	const struct orc_table *orc = &verifier->old.orc;

	vec_for_each(table, &verifier->old.tables)
		if (addr - table->addr < table->size)
			return version_sorts(&verifier->old, table);
	return addr - orc->ip_addr < orc->entries.len * ORC_IP_SIZE ||
	       addr - orc->state_addr < orc->entries.len * ORC_STATE_SIZE;
}

bool is_table_field(const struct verifier *verifier, uint64_t addr)
{
	vec_for_each(table, &verifier->old.tables) {
		if (!table->count || addr - table->addr >= table->size ||
		    !table_names_instructions(table))
			continue;

		size_t at = (addr - table->addr) % table->stride;

		for (int i = 0; i < FIELD_COUNT; i++) {
			const struct table_field *field = &table->type->fields[i];

			if (field->encoding != FIELD_NONE &&
			    at - field->offset < (field->encoding == FIELD_ABS64 ? 8U : 4U))
				return true;
		}
	}
	return is_sorted_data(verifier, addr);
}

static void refuse_entry(struct verifier *verifier, const struct entry_pair *pair, int field,
			 const char *problem)
{
	refuse(verifier, "table.entry", table_get(pair->old, pair->old_index, field),
	       "%s entry %zu: its %s %s", pair->old->name, pair->old_index,
	       pair->old->type->fields[field].name, problem);
}

/* Older kernels patch five bytes at every site. One with a two-byte site can patch both sizes. */
static bool has_short_keys(const struct version *version)
{
	const struct table *keys = &version->tables.at[TABLE_STATIC_KEYS];

	for (size_t i = 0; i < keys->count; i++) {
		const struct instr *site = vec_find(&version->code, table_get(keys, i, FIELD_SITE));

		if (site && site->len == SHORT_KEY_SIZE)
			return true;
	}
	return false;
}

/* __jump_label_patch() in arch/x86/kernel/jump_label.c expects exactly the NOP or the jump. */
static const char *check_key_site(const struct verifier *verifier, const struct entry_pair *pair)
{
	uint64_t addr = table_get(pair->new, pair->new_index, FIELD_SITE);
	uint64_t target = table_get(pair->new, pair->new_index, FIELD_TARGET);
	const struct section *text = version_text_at(&verifier->new, addr);
	const struct instr *old =
		vec_find(&verifier->old.code, table_get(pair->old, pair->old_index, FIELD_SITE));

	if (!text || !old)
		return "is no instruction";

	struct instr site = instr_decode(verifier->disassembler, text->data + (addr - text->addr),
					 text->addr + text->size - addr, addr);
	const char *nop = site.len == SHORT_KEY_SIZE ? "\x66\x90" : "\x0f\x1f\x44\x00\x00";
	int64_t distance = (int64_t)(target - instr_end(&site));

	if ((site.len != SHORT_KEY_SIZE && site.len != LONG_KEY_SIZE) ||
	    (site.kind == INSTR_JUMP ? site.opcode_at || site.target != target :
				       memcmp(site.bytes, nop, site.len) != 0))
		return "holds neither the standard NOP nor a jump to its target";
	if (site.len == LONG_KEY_SIZE)
		return NULL;
	if (distance != (int8_t)distance || !section_holds(text, target))
		return "is too short to reach its target";
	if (old->len != SHORT_KEY_SIZE && !has_short_keys(&verifier->old))
		return "has two bytes, and this kernel patches only five";
	return NULL;
}

static bool has_changed(const struct verifier *verifier, uint64_t addr)
{
	const struct text_chunk *chunk = chunk_at(verifier, addr);

	return chunk && (chunk->state != CHUNK_KEPT || chunk_moved(verifier, chunk));
}

static const char *check_site(const struct verifier *verifier, const struct entry_pair *pair)
{
	enum table_id id = pair->old->id;
	uint64_t was = table_get(pair->old, pair->old_index, FIELD_SITE);
	uint64_t is = table_get(pair->new, pair->new_index, FIELD_SITE);
	const struct text_chunk *chunk = chunk_at(verifier, was);
	bool rewritten = chunk && chunk->state == CHUNK_REWRITTEN;
	const struct instr *old = version_instr_covering(&verifier->old, was);

	if (!rewritten && is != (was ? counterpart(verifier, was) : 0))
		return "no longer names the same code";
	if (rewritten && (!old->partner || is != old->partner->addr + (was - old->addr)))
		return "did not go with its instruction";
	if (id == TABLE_STATIC_KEYS &&
	    (has_changed(verifier, was) ||
	     has_changed(verifier, table_get(pair->old, pair->old_index, FIELD_TARGET))))
		return check_key_site(verifier, pair);
	if (!rewritten)
		return NULL;
	/* ftrace_location() in kernel/trace/ftrace.c and BPF's trampolines expect it at the entry.
	 */
	if (id == TABLE_FTRACE_SITES && is - chunk->new.addr != was - chunk->addr)
		return "is no longer as far from the function's entry";
	if (old->len != old->partner->len && id != TABLE_SMP_LOCKS)
		return "is on an instruction that changed its length";
	return NULL;
}

/* The second address of an entry is where control goes, or an alternative's replacement. */
static bool target_followed(const struct verifier *verifier, const struct entry_pair *pair)
{
	uint64_t was = table_get(pair->old, pair->old_index, FIELD_TARGET);
	uint64_t is = table_get(pair->new, pair->new_index, FIELD_TARGET);
	const struct text_chunk *chunk = chunk_at(verifier, was);
	uint64_t field = table_field_addr(pair->old, pair->old_index, FIELD_TARGET);

	if (pair->old->type->fields[FIELD_TARGET].encoding == FIELD_NONE ||
	    (chunk && chunk->state == CHUNK_FAILED))
		return true;
	if (pair->old->id != TABLE_ALTERNATIVES)
		return leads_to_counterpart(verifier, was, is);
	/* An empty replacement may lie at the end of its section, which only a relocation shows. */
	return !rewritten_around(verifier, was) &&
	       is == expected_target(verifier, was, vec_find(&verifier->old.relocs, field));
}

/* Up to Linux 5.15 the third word is the offset of a handler. Since then it is plain data. */
static bool same_exception_data(const struct verifier *verifier, const struct entry_pair *pair)
{
	uint64_t handler = exception_handler(pair->old, pair->old_index);

	if (vec_find(&verifier->chunks, handler))
		return exception_handler(pair->new, pair->new_index) ==
		       counterpart(verifier, handler);
	return load_u32(table_entry(pair->old, pair->old_index) + EXCEPTION_DATA_AT) ==
	       load_u32(table_entry(pair->new, pair->new_index) + EXCEPTION_DATA_AT);
}

static void check_entry(struct verifier *verifier, const struct entry_pair *pair)
{
	uint64_t site = table_get(pair->old, pair->old_index, FIELD_SITE);
	const struct text_chunk *chunk = chunk_at(verifier, site);

	if (chunk && chunk->state == CHUNK_FAILED)
		return;

	const char *problem = check_site(verifier, pair);

	if (problem)
		refuse_entry(verifier, pair, FIELD_SITE, problem);
	if (!target_followed(verifier, pair))
		refuse_entry(verifier, pair, FIELD_TARGET, "did not go with its instruction");
	/* data.c compares the other bytes of the tables whose entries keep their places. */
	if (pair->old->id == TABLE_EXCEPTIONS && version_sorts(&verifier->old, pair->old) &&
	    !same_exception_data(verifier, pair))
		refuse_entry(verifier, pair, FIELD_SITE, "has another handler");
}

/* Where an old site should be now. One that is lost is sorted as if it had stayed. */
static uint64_t expected_site(const struct verifier *verifier, uint64_t addr)
{
	uint64_t moved = addr ? counterpart(verifier, addr) : 0;

	return moved == NOWHERE ? addr : moved;
}

static bool is_in_order(const struct table *table)
{
	for (size_t i = 1; i < table->count; i++)
		if (table_get(table, i, FIELD_SITE) < table_get(table, i - 1, FIELD_SITE))
			return false;
	return true;
}

/* The kernel bisects a table that the build has sorted, so that must be sorted again. */
static void check_entries(struct verifier *verifier, const struct table *old,
			  const struct table *new)
{
	AUTO_VEC sorted_entries expected = { 0 };
	AUTO_VEC sorted_entries found = { 0 };
	bool sorted = version_sorts(&verifier->old, old);

	for (size_t i = 0; i < old->count; i++) {
		uint64_t site = table_get(old, i, FIELD_SITE);

		vec_push(&expected,
			 (struct sorted_entry){ sorted ? expected_site(verifier, site) : 0, i });
		vec_push(&found,
			 (struct sorted_entry){ sorted ? table_get(new, i, FIELD_SITE) : 0, i });
	}
	vec_sort_by_key(&expected);
	vec_sort_by_key(&found);
	if (sorted && is_in_order(old) && !is_in_order(new))
		refuse(verifier, "table.entry", 0, "table %s is out of order", old->name);
	for (size_t i = 0; i < expected.len; i++)
		check_entry(verifier, &(struct entry_pair){ old, new, expected.at[i].index,
							    found.at[i].index });
}

void verify_tables(struct verifier *verifier)
{
	const table_vec *before = &verifier->old.tables, *after = &verifier->new.tables;

	vec_for_each(ref, &verifier->old.table_refs)
		verifier->result->table_entries +=
			ref->field == FIELD_SITE && has_changed(verifier, ref->addr);
	if (before->len != after->len)
		refuse(verifier, "table.shape", 0, "the runtime constants are not the same set");
	for (size_t i = 0; i < before->len && i < after->len; i++) {
		const struct table *old = &before->at[i], *new = &after->at[i];

		if (old->size != new->size || old->stride != new->stride || new->problem ||
		    (old->size && counterpart(verifier, old->addr) != new->addr))
			refuse(verifier, "table.shape", 0,
			       "table %s is gone, is new or has another place, size or layout",
			       old->name);
		else if (table_names_instructions(old))
			check_entries(verifier, old, new);
	}
}
