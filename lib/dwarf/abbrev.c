// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dwarf/abbrev.h"

static void read_fields(struct abbrev_table *table, struct cursor *cursor)
{
	for (;;) {
		struct abbrev_field field = { .name = cursor_uleb(cursor) };

		field.form = cursor_uleb(cursor);
		if (!field.name && !field.form)
			return;
		if (field.form == DW_FORM_implicit_const)
			field.constant = cursor_sleb(cursor);
		vec_push(&table->fields, field);
	}
}

bool abbrev_table_read(struct abbrev_table *table, struct cursor cursor)
{
	bool sorted = true;

	for (uint64_t code; (code = cursor_uleb(&cursor));) {
		struct abbrev abbrev = { .code = code, .first = table->fields.len };

		abbrev.tag = cursor_uleb(&cursor);
		abbrev.has_children = cursor_u8(&cursor);
		read_fields(table, &cursor);
		abbrev.count = table->fields.len - abbrev.first;
		sorted &= code == table->abbrevs.len + 1;
		vec_push(&table->abbrevs, abbrev);
	}
	if (!sorted)
		vec_sort_by_key(&table->abbrevs);
	table->original_count = table->abbrevs.len;
	return !cursor.overrun;
}

void abbrev_table_encode(const struct abbrev_table *table, byte_vec *out)
{
	vec_for_each(abbrev, &table->abbrevs) {
		put_uleb(out, abbrev->code);
		put_uleb(out, abbrev->tag);
		put_u8(out, abbrev->has_children);
		for (size_t i = 0; i < abbrev->count; i++) {
			const struct abbrev_field *field = &table->fields.at[abbrev->first + i];

			put_uleb(out, field->name);
			put_uleb(out, field->form);
			if (field->form == DW_FORM_implicit_const)
				put_sleb(out, (int64_t)field->constant);
		}
		put_number(out, 0, 2);
	}
	put_u8(out, 0);
}

void abbrev_table_deinit(struct abbrev_table *table)
{
	vec_free(&table->abbrevs);
	vec_free(&table->fields);
}

const struct abbrev *abbrev_find(const struct abbrev_table *table, uint64_t code)
{
	if (code - 1 < table->abbrevs.len && table->abbrevs.at[code - 1].code == code)
		return &table->abbrevs.at[code - 1];
	return vec_find(&table->abbrevs, code);
}

/* drgn requires the codes of a table to count up without a gap, so a new one follows the last. */
uint64_t abbrev_next_code(const struct abbrev_table *table)
{
	return vec_last(&table->abbrevs)->code + 1;
}

static void set_fields(struct abbrev_table *table, struct abbrev *abbrev,
		       const struct abbrev_field *fields, size_t count)
{
	abbrev->first = table->fields.len;
	abbrev->count = count;
	for (size_t i = 0; i < count; i++)
		vec_push(&table->fields, fields[i]);
	table->changed = true;
}

uint64_t abbrev_derive(struct abbrev_table *table, uint64_t code, const struct abbrev_field *fields,
		       size_t count)
{
	struct abbrev derived = *abbrev_find(table, code);

	for (size_t i = table->original_count; i < table->abbrevs.len; i++) {
		const struct abbrev *known = &table->abbrevs.at[i];

		if (known->tag == derived.tag && known->has_children == derived.has_children &&
		    known->count == count &&
		    (!count ||
		     !memcmp(&table->fields.at[known->first], fields, count * sizeof(*fields))))
			return known->code;
	}
	derived.code = abbrev_next_code(table);
	set_fields(table, &derived, fields, count);
	vec_push(&table->abbrevs, derived);
	return derived.code;
}

void abbrev_redefine(struct abbrev_table *table, uint64_t code, const struct abbrev_field *fields,
		     size_t count)
{
	set_fields(table, &table->abbrevs.at[abbrev_find(table, code) - table->abbrevs.at], fields,
		   count);
}
