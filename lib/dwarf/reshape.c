// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dwarf/reshape.h"

#include "lib/dwarf/relocs.h"

struct new_die {
	VEC(struct abbrev_field) fields;
	byte_vec values;
	uint64_t values_offset; /* where they will be in the section */
	VEC(struct field_move) kept;
	uint64_t added_offsets[RESHAPE_MAX];
};

static void new_die_deinit(struct new_die *new_die)
{
	vec_free(&new_die->fields);
	vec_free(&new_die->values);
	vec_free(&new_die->kept);
}

static void compose(struct new_die *new_die, const struct dwarf_section *part,
		    const struct die *die, const struct reshape *reshape)
{
	vec_for_each(attribute, &die->attributes) {
		uint64_t name = attribute->field.name, from = attribute->bytes - part->data;

		if (name == reshape->drop[0] || name == reshape->drop[1] || name == DWARF_AT_FILLER)
			continue;
		vec_push(&new_die->fields, attribute->field);
		vec_push(&new_die->kept,
			 (struct field_move){ { from, from + attribute->size },
					      new_die->values_offset + new_die->values.len });
		put_bytes(&new_die->values, attribute->bytes, attribute->size);
	}
	for (size_t i = 0; i < ARRAY_SIZE(reshape->add); i++) {
		const struct addition *added = &reshape->add[i];

		if (!added->name)
			continue;
		vec_push(&new_die->fields, (struct abbrev_field){ added->name, added->form, 0 });
		new_die->added_offsets[i] = new_die->values_offset + new_die->values.len;
		put_number(&new_die->values, added->value,
			   added->form == DW_FORM_addr ? DWARF_ADDRESS_SIZE : DWARF_OFFSET_SIZE);
	}
}

static void note_fields(struct dwarf_section *part, const struct die *die,
			const struct new_die *new_die, const struct reshape *reshape)
{
	dwarf_note_moves(part, (struct range){ die->offset, die->end }, new_die->kept.at,
			 new_die->kept.len);
	for (size_t i = 0; i < ARRAY_SIZE(reshape->add); i++) {
		const struct addition *added = &reshape->add[i];

		if (added->name && added->form == DW_FORM_addr)
			dwarf_note_address(part, new_die->added_offsets[i]);
		else if (added->name)
			dwarf_note_section_offset(part, new_die->added_offsets[i], added->target);
	}
}

bool die_reshape(struct unit *unit, const struct die *die, const struct reshape *reshape)
{
	struct dwarf_section *part = &unit->dwarf->sections[unit->id];
	CLEANUP(new_die_deinit) struct new_die new_die = { 0 };
	/*
	 * No other entry uses the root's abbreviation, so that is redefined, and keeps its short
	 * code.
	 */
	bool is_root = die->offset == unit->root.offset;
	uint64_t code = is_root ? die->code : abbrev_next_code(&unit->abbrevs);
	size_t size = die->end - die->offset, code_size = uleb_size(code);

	new_die.values_offset = die->offset + code_size;
	compose(&new_die, part, die, reshape);

	/* If the new entry is too large, this wraps around to a huge number. */
	size_t spare = size - code_size - new_die.values.len;

	if (spare > UINT8_MAX)
		return false;
	if (spare) {
		vec_push(&new_die.fields,
			 (struct abbrev_field){ DWARF_AT_FILLER, DW_FORM_string, 0 });
		while (spare--)
			put_u8(&new_die.values, spare ? ' ' : 0);
	}
	if (is_root)
		abbrev_redefine(&unit->abbrevs, code, new_die.fields.at, new_die.fields.len);
	else
		code = abbrev_derive(&unit->abbrevs, die->code, new_die.fields.at,
				     new_die.fields.len);

	uint8_t *bytes = dwarf_patch(unit->dwarf, unit->id, part->data + die->offset);

	store_uleb(bytes, code, code_size);
	if (new_die.values.len)
		memcpy(bytes + code_size, new_die.values.at, new_die.values.len);
	note_fields(part, die, &new_die, reshape);
	return true;
}

void unit_store_abbrevs(struct unit *unit)
{
	struct dwarf *dwarf = unit->dwarf;

	if (!unit->abbrevs.changed)
		return;
	store_u32(dwarf_patch(dwarf, unit->id, unit->abbrev_offset),
		  dwarf_tail_offset(&dwarf->sections[DWARF_ABBREV]));
	abbrev_table_encode(&unit->abbrevs, &dwarf->sections[DWARF_ABBREV].tail);
}
