// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dwarf/unit.h"

static void skip_string(struct cursor *cursor)
{
	while (cursor_u8(cursor))
		;
}

/* The size of a form that is a plain number, or 0. */
static size_t fixed_size(const struct unit *unit, uint64_t form)
{
	switch (form) {
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_sec_offset:
	case DW_FORM_ref_sup4:
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return 4;
	case DW_FORM_addr:
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sig8:
	case DW_FORM_ref_sup8:
		return 8;
	case DW_FORM_ref_addr:
		return unit->version == 2 ? DWARF_ADDRESS_SIZE : DWARF_OFFSET_SIZE;
	default:
		return 0;
	}
}

/* False for an unknown form. */
static bool read_value(struct attribute *attribute, const struct unit *unit, struct cursor *cursor)
{
	size_t size = fixed_size(unit, attribute->field.form);

	if (size) {
		attribute->value = cursor_number(cursor, size);
		return true;
	}
	switch (attribute->field.form) {
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		attribute->value = cursor_uleb(cursor);
		break;
	case DW_FORM_sdata:
		attribute->value = cursor_sleb(cursor);
		break;
	case DW_FORM_implicit_const:
	case DW_FORM_flag_present:
		attribute->value = attribute->field.constant;
		break;
	case DW_FORM_string:
		skip_string(cursor);
		break;
	case DW_FORM_data16:
		cursor_take(cursor, 16, 1);
		break;
	case DW_FORM_block1:
		cursor_take(cursor, cursor_u8(cursor), 1);
		break;
	case DW_FORM_block2:
		cursor_take(cursor, cursor_u16(cursor), 1);
		break;
	case DW_FORM_block4:
		cursor_take(cursor, cursor_u32(cursor), 1);
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_take(cursor, cursor_uleb(cursor), 1);
		break;
	default:
		return false;
	}
	return true;
}

struct error *die_read(struct die *die, const struct unit *unit, uint64_t offset)
{
	const uint8_t *data = unit->dwarf->sections[unit->id].data;
	struct cursor cursor = cursor_over(data + offset, unit->end - offset);
	uint64_t code = cursor_uleb(&cursor);
	const struct abbrev *abbrev = code ? abbrev_find(&unit->abbrevs, code) : NULL;

	if (code && !abbrev)
		return dwarf_error(unit->dwarf, unit->id, offset, "unknown abbreviation");
	die->offset = offset;
	die->code = code;
	die->tag = abbrev ? abbrev->tag : 0;
	die->attributes.len = 0;
	if (abbrev)
		vec_reserve(&die->attributes, abbrev->count);
	for (size_t i = 0; abbrev && i < abbrev->count; i++) {
		struct attribute *attribute = &die->attributes.at[die->attributes.len++];

		*attribute =
			(struct attribute){ .field = unit->abbrevs.fields.at[abbrev->first + i],
					    .bytes = cursor.at };
		if (!read_value(attribute, unit, &cursor))
			return dwarf_error(unit->dwarf, unit->id, offset,
					   "an attribute has an unsupported form");
		attribute->size = cursor.at - attribute->bytes;
	}
	die->end = cursor.at - data;
	return cursor.overrun ? dwarf_error(unit->dwarf, unit->id, offset, "entry cut short") :
				NULL;
}

void die_deinit(struct die *die)
{
	vec_free(&die->attributes);
}

const struct attribute *die_attribute(const struct die *die, uint64_t name)
{
	vec_for_each(attribute, &die->attributes)
		if (attribute->field.name == name)
			return attribute;
	return NULL;
}

/* Leaves @body at the root entry, and returns the size of an address. */
static uint8_t read_header(struct unit *unit, struct cursor *body)
{
	uint8_t type = unit->id == DWARF_TYPES ? DW_UT_type : DW_UT_compile, address_size = 0;

	unit->version = cursor_u16(body);
	if (unit->version >= 5) {
		type = cursor_u8(body);
		address_size = cursor_u8(body);
	}
	unit->abbrev_offset = cursor_take(body, 1, DWARF_OFFSET_SIZE);
	if (unit->version < 5)
		address_size = cursor_u8(body);
	if (type != DW_UT_compile && type != DW_UT_partial)
		cursor_u64(body);
	if (type == DW_UT_type || type == DW_UT_split_type)
		cursor_u32(body);
	return address_size;
}

static struct error *read_bases(struct unit *unit)
{
	const struct attribute *low = die_attribute(&unit->root, DW_AT_low_pc);
	const struct attribute *base = die_attribute(&unit->root, DW_AT_addr_base);

	if (!base)
		base = die_attribute(&unit->root, DW_AT_GNU_addr_base);
	unit->addr_base = base ? base->value : 0;
	if (low && !unit_address(unit, low, &unit->base_address))
		return dwarf_error(unit->dwarf, unit->id, unit->root.offset,
				   "invalid base address");
	return NULL;
}

struct error *unit_open(struct unit *unit, struct dwarf *dwarf, enum dwarf_id id, uint64_t offset)
{
	const uint8_t *data = dwarf->sections[id].data;
	struct cursor cursor = dwarf_cursor(dwarf, id, offset);
	uint32_t length = cursor_u32(&cursor);
	struct cursor body = cursor_slice(&cursor, length);

	*unit = (struct unit){
		.dwarf = dwarf, .id = id, .offset = offset, .end = cursor.at - data
	};
	if (length == UINT32_MAX)
		return dwarf_error(dwarf, id, offset, "64-bit DWARF is not supported");

	uint8_t address_size = read_header(unit, &body);

	if (body.overrun || !unit->abbrev_offset)
		return dwarf_error(dwarf, id, offset, "unit cut short");
	if (unit->version < 2 || unit->version > 5 || address_size != DWARF_ADDRESS_SIZE)
		return dwarf_error(dwarf, id, offset,
				   "only DWARF 2 to 5 with 64-bit addresses is supported");

	uint32_t abbrevs = load_u32(unit->abbrev_offset);

	if (!abbrev_table_read(&unit->abbrevs, dwarf_cursor(dwarf, DWARF_ABBREV, abbrevs)))
		return dwarf_error(dwarf, DWARF_ABBREV, abbrevs, "table cut short");
	TRY(die_read(&unit->root, unit, body.at - data));
	return read_bases(unit);
}

void unit_close(struct unit *unit)
{
	abbrev_table_deinit(&unit->abbrevs);
	die_deinit(&unit->root);
}

bool attribute_is_address_index(const struct attribute *attribute)
{
	uint64_t form = attribute->field.form;

	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

bool attribute_is_offset(const struct unit *unit, const struct attribute *attribute)
{
	return attribute->field.form == DW_FORM_sec_offset ||
	       (unit->version < 4 && attribute->field.form == DW_FORM_data4);
}

const uint8_t *unit_address_slot(const struct unit *unit, uint64_t index)
{
	struct cursor cursor = dwarf_cursor(unit->dwarf, DWARF_ADDR, unit->addr_base);

	cursor_take(&cursor, index, DWARF_ADDRESS_SIZE);
	return cursor_take(&cursor, 1, DWARF_ADDRESS_SIZE);
}

bool unit_address(const struct unit *unit, const struct attribute *attribute, uint64_t *address)
{
	const uint8_t *bytes = attribute->field.form == DW_FORM_addr ? attribute->bytes : NULL;

	if (attribute_is_address_index(attribute))
		bytes = unit_address_slot(unit, attribute->value);
	if (bytes)
		*address = load_u64(bytes);
	return bytes;
}

void unit_set(struct unit *unit, const struct attribute *attribute, uint64_t value)
{
	uint8_t *bytes = dwarf_patch(unit->dwarf, unit->id, attribute->bytes);

	if (fixed_size(unit, attribute->field.form))
		memcpy(bytes, &value, attribute->size);
	else
		store_uleb(bytes, value, attribute->size);
}
