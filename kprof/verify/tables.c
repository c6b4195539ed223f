// SPDX-License-Identifier: GPL-2.0-or-later
/* Every table entry must have gone with its instruction, and be otherwise as it was. */
#include "kprof/verify/verifier.h"
#include "sections/sites.h"

/* The kernel compares the site with both of its forms before it switches a key. */
static const char *check_key_form(const struct insn *site, uint64_t target)
{
	int64_t distance = (int64_t)(target - insn_end(site));

	if (!is_static_key_form(site) || (site->kind == INSN_JUMP && site->target != target))
		return "holds neither the standard NOP nor a jump to its target";
	return site->len == 2 && distance != (int8_t)distance ? "is too short to reach its target" :
								NULL;
}

/* A static key's site is the one that may change its length, so long as it still reaches. */
static const char *check_key_site(const struct verifier *verifier, const struct change *change,
				  const struct insn *old, const struct insn *new)
{
	if (new->len < old->len && !verifier->safety.short_static_keys)
		return "has two bytes, and this kernel patches only five";
	return check_key_form(new, func_key_target(&change->new, new));
}

/* A site in code that did not change, such as a .cold part, must still suit a target that moved. */
static const char *check_foreign_key(const struct verifier *verifier, const struct table *keys,
				     size_t index)
{
	uint64_t addr = table_get(keys, index, FIELD_SITE);
	const uint8_t *bytes = image_bytes(&verifier->after->image, addr, 5);
	struct insn site;

	if (!bytes || !insn_decode(bytes, 5, addr, &site))
		return "does not decode";
	return check_key_form(&site, table_get(keys, index, FIELD_TARGET));
}

static const char *check_site(const struct verifier *verifier, const struct change *change,
			      const struct table *table, uint64_t was, uint64_t is)
{
	const struct insn *old = insn_covering(&change->old.insns, was);
	const struct insn *new = change_partner(change, old);

	if (!new || is != new->addr + (was - old->addr))
		return "did not go with its instruction";
	if (table->id == TABLE_FTRACE_SITES && is != was)
		return "moved within a table that is already sorted";
	if (table->id == TABLE_STATIC_KEYS)
		return check_key_site(verifier, change, old, new);
	if (new->len != old->len && table->id != TABLE_SMP_LOCKS)
		return "is on an instruction that changed its length";
	return NULL;
}

static const char *check_target(const struct change *change, uint64_t was, uint64_t is)
{
	struct destination old = body_jump(&change->old, was, NULL);
	struct destination new = body_jump(&change->new, is, NULL);

	if (old.kind == GOES_TO_INSN && new.kind == GOES_TO_INSN &&
	    change->walk.new_of[old.index] == new.index)
		return NULL;
	return "did not go with its instruction";
}

static void check_field(struct verifier *verifier, const struct table *old, const struct table *new,
			size_t index, size_t new_index, int field)
{
	uint64_t was = table_get(old, index, field), is = table_get(new, new_index, field);
	const struct change *change = change_at(verifier, was);
	bool entry = change && was == change->addr &&
		     (field == FIELD_TARGET || old->type->names_symbols);
	const char *problem = NULL;

	if (!change || entry)
		problem = was == is ? NULL : "changed though its code did not move";
	else if (change->proven && field == FIELD_SITE)
		problem = check_site(verifier, change, old, was, is);
	else if (change->proven)
		problem = check_target(change, was, is);
	if (!problem && !change && old->id == TABLE_STATIC_KEYS && field == FIELD_SITE &&
	    change_at(verifier, table_get(old, index, FIELD_TARGET)))
		problem = check_foreign_key(verifier, new, new_index);
	verifier->result->table_entries += change && field == FIELD_SITE;
	if (problem)
		findings_error(verifier->findings, "table.entry", was, "%s entry %zu: its %s %s",
			       old->name, index, old->type->fields[field].name, problem);
}

/* Puts the old addresses back into a copy of the new entry, which must then equal the old one. */
static void check_entry(struct verifier *verifier, const struct table *old, const struct table *new,
			size_t index, size_t new_index)
{
	uint8_t entry[UINT8_MAX];

	memcpy(entry, table_entry(new, new_index), old->stride);
	for (int field = 0; field < FIELD_COUNT; field++) {
		const struct table_field *layout = &old->type->fields[field];

		check_field(verifier, old, new, index, new_index, field);
		if (layout->encoding != FIELD_NONE)
			memcpy(entry + layout->offset, table_entry(old, index) + layout->offset,
			       layout->encoding == FIELD_ABS64 ? 8 : 4);
	}
	if (memcmp(entry, table_entry(old, index), old->stride) != 0)
		findings_error(verifier->findings, "table.entry", table_get(old, index, FIELD_SITE),
			       "%s entry %zu: more than its code addresses changed", old->name,
			       index);
}

struct expected_entry {
	uint64_t site;
	size_t index;
};

static uint64_t moved_byte(const struct verifier *verifier, uint64_t addr)
{
	const struct change *change = change_at(verifier, addr);
	const struct insn *old =
		change && change->proven ? insn_covering(&change->old.insns, addr) : NULL;
	const struct insn *new = old ? change_partner(change, old) : NULL;

	return new ? addr - old->addr + new->addr : addr;
}

/* Exceptions must be in the order of their new sites. Entries of other tables keep their places. */
static void check_entries(struct verifier *verifier, const struct table *old,
			  const struct table *new)
{
	AUTO_VEC VEC(struct expected_entry) expected = { 0 };
	bool resorted = false;

	for (size_t index = 0; index < old->count; index++) {
		uint64_t site = table_get(old, index, FIELD_SITE);
		uint64_t moved = old->id == TABLE_EXCEPTIONS ? moved_byte(verifier, site) : site;

		resorted |= moved != site;
		vec_push(&expected, (struct expected_entry){ moved, index });
	}
	if (resorted)
		vec_sort_by_key(&expected);
	for (size_t i = 0; i < expected.len; i++)
		check_entry(verifier, old, new, expected.at[i].index, i);
}

void verify_tables(struct verifier *verifier)
{
	const table_vec *before = &verifier->before->tables, *after = &verifier->after->tables;

	if (before->len != after->len)
		findings_error(verifier->findings, "table.shape", 0,
			       "the runtime constants are not the same set");
	for (size_t i = 0; i < before->len && i < after->len; i++) {
		const struct table *old = &before->at[i], *new = &after->at[i];

		if (old->size != new->size || old->stride != new->stride ||
		    (old->size && old->addr != new->addr) || new->problem) {
			findings_error(
				verifier->findings, "table.shape", 0,
				"table %s is gone, is new or has another place, size or layout",
				old->name);
			continue;
		}
		check_entries(verifier, old, new);
	}
}
