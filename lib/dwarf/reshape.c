// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dwarf/reshape.h"

struct draft {
	VEC(struct abbrev_field) fields;
	byte_vec values;
};

static void draft_deinit(struct draft *draft)
{
	vec_free(&draft->fields);
	vec_free(&draft->values);
}

static void compose(struct draft *draft, const struct die *die, const struct reshape *reshape)
{
	vec_for_each(attribute, &die->attributes) {
		uint64_t name = attribute->field.name;

		if (name == reshape->drop[0] || name == reshape->drop[1] || name == DWARF_AT_FILLER)
			continue;
		vec_push(&draft->fields, attribute->field);
		put_bytes(&draft->values, attribute->bytes, attribute->size);
	}
	for (size_t i = 0; i < ARRAY_SIZE(reshape->add); i++) {
		const struct addition *added = &reshape->add[i];

		if (!added->name)
			continue;
		vec_push(&draft->fields, (struct abbrev_field){ added->name, added->form, 0 });
		put_number(&draft->values, added->value,
			   added->form == DW_FORM_addr ? DWARF_ADDRESS_SIZE : DWARF_OFFSET_SIZE);
	}
}

bool die_reshape(struct unit *unit, const struct die *die, const struct reshape *reshape)
{
	CLEANUP(draft_deinit) struct draft draft = { 0 };
	/* No other entry has the root's tag, so it can keep its code, which is short. */
	bool is_root = die->offset == unit->root.offset;
	uint64_t code = is_root ? die->code : abbrev_next_code(&unit->abbrevs);
	size_t size = die->end - die->offset, code_size = uleb_size(code);

	compose(&draft, die, reshape);

	/* A shortage wraps around. */
	size_t spare = size - code_size - draft.values.len;

	if (spare > UINT8_MAX)
		return false;
	if (spare) {
		vec_push(&draft.fields,
			 (struct abbrev_field){ DWARF_AT_FILLER, DW_FORM_string, 0 });
		while (spare--)
			put_u8(&draft.values, spare ? ' ' : 0);
	}
	if (is_root)
		abbrev_redefine(&unit->abbrevs, code, draft.fields.at, draft.fields.len);
	else
		code = abbrev_derive(&unit->abbrevs, die->code, draft.fields.at, draft.fields.len);

	uint8_t *place = dwarf_patch(unit->dwarf, unit->id,
				     unit->dwarf->sections[unit->id].data + die->offset);

	store_uleb(place, code, code_size);
	if (draft.values.len)
		memcpy(place + code_size, draft.values.at, draft.values.len);
	return true;
}

void unit_store_abbrevs(struct unit *unit)
{
	struct dwarf *dwarf = unit->dwarf;

	if (!unit->abbrevs.changed)
		return;
	store_u32(dwarf_patch(dwarf, unit->id, unit->abbrev_offset),
		  dwarf_tail_offset(dwarf, DWARF_ABBREV));
	abbrev_table_encode(&unit->abbrevs, &dwarf->sections[DWARF_ABBREV].tail);
}
