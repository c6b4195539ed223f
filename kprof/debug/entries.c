// SPDX-License-Identifier: GPL-2.0-or-later
/* The addresses in a unit's entries. Every entry keeps its offset and its size. */
#include "kprof/debug/update.h"
#include "lib/dwarf/reshape.h"

/* An attribute that names one address through .debug_addr. */
struct indexed_point {
	uint64_t rank; /* the lowest gets a shared slot */
	uint64_t die, name, index, addr;
};

struct die_walk {
	struct dwarf_update *update;
	struct unit *unit;
	struct die die;
	dwarf_list old, new;
	struct unit_lists ranges, locations;
	VEC(struct indexed_point) points;
	/*
	 * An address that lists may use as their base is changing, so all lists are written anew.
	 * It is either the root's DW_AT_low_pc, for which no space may be left, or a function's
	 * slot in .debug_addr.
	 */
	bool base_changes;
};

static void walk_deinit(struct die_walk *walk)
{
	die_deinit(&walk->die);
	vec_free(&walk->old);
	vec_free(&walk->new);
	vec_free(&walk->ranges.uses);
	vec_free(&walk->ranges.scopes);
	vec_free(&walk->locations.uses);
	vec_free(&walk->points);
}

static struct error *entry_error(const struct die_walk *walk, const char *what)
{
	return dwarf_error(walk->unit->dwarf, walk->unit->id, walk->die.offset, what);
}

static bool is_root(const struct die_walk *walk)
{
	return walk->die.offset == walk->unit->root.offset;
}

static void add_indexed(struct die_walk *walk, const struct attribute *attribute, uint64_t addr,
			uint64_t rank)
{
	vec_push(&walk->points,
		 (struct indexed_point){ rank, walk->die.offset, attribute->field.name,
					 attribute->value, addr });
}

/* Rewrites the pair if it can describe the one new range. */
static bool keep_pair(struct die_walk *walk, const struct attribute *low,
		      const struct attribute *high)
{
	const struct list_entry *range = walk->new.at;
	uint64_t length = range->end - range->begin;
	bool start_moves = range->begin != walk->old.at->begin;
	bool high_is_address = high->field.form == DW_FORM_addr;
	bool high_fits = high_is_address || high->field.form == DW_FORM_data8 ||
			 (high->field.form == DW_FORM_data4 && length <= UINT32_MAX) ||
			 (high->field.form == DW_FORM_udata && uleb_size(length) <= high->size);

	if (walk->new.len != 1 || !high_fits)
		return false;
	if (is_root(walk)) {
		if (start_moves)
			return false;
	} else if (!attribute_is_address_index(low)) {
		unit_set(walk->unit, low, range->begin);
	} else if (walk->die.tag != DW_TAG_subprogram) {
		/* Within a function, a call's return address may have the same slot. */
		return false;
	} else if (start_moves) {
		add_indexed(walk, low, range->begin, 0);
		walk->base_changes = true;
	}
	unit_set(walk->unit, high, high_is_address ? range->end : length);
	return true;
}

static struct error *visit_pair(struct die_walk *walk, const struct attribute *low,
				const struct attribute *high)
{
	TRY(die_ranges(&walk->old, walk->unit, &walk->die));
	if (!list_touches(walk->update->map, &walk->old))
		return NULL;
	ranges_translate(walk->update->map, &walk->old, &walk->new);
	if (keep_pair(walk, low, high))
		return NULL;
	vec_push(&walk->ranges.scopes, (struct scattered_scope){ .die = walk->die.offset });
	walk->base_changes |= is_root(walk) && high->size < DWARF_OFFSET_SIZE;
	return NULL;
}

static struct error *visit_point(struct die_walk *walk, const struct attribute *attribute)
{
	const struct addr_map *map = walk->update->map;
	uint64_t name = attribute->field.name, addr;
	bool is_return = name == DW_AT_call_return_pc ||
			 (name == DW_AT_low_pc && walk->die.tag == DW_TAG_GNU_call_site);

	if (!unit_address(walk->unit, attribute, &addr))
		return entry_error(walk, "an address is invalid, or in an unsupported form");
	addr = is_return ? addr_map_end_to_new(map, addr) : addr_map_to_new(map, addr);
	if (attribute_is_address_index(attribute))
		add_indexed(walk, attribute, addr, !is_return);
	else
		unit_set(walk->unit, attribute, addr);
	return NULL;
}

static void visit_list(struct die_walk *walk, const struct attribute *attribute,
		       enum list_kind kind)
{
	const struct attribute *views = attribute->field.name == DW_AT_location ?
						die_attribute(&walk->die, DW_AT_GNU_locviews) :
						NULL;
	struct list_use use = { .list = *attribute };

	if (views && attribute_is_offset(walk->unit, views))
		use.views = *views;
	vec_push(kind == LIST_RANGES ? &walk->ranges.uses : &walk->locations.uses, use);
}

/*
 * Only a relocation shows which bytes of an expression are an address, so this changes nothing in a
 * linked file, where functions keep their entry points. A relocation that names a function follows
 * it anyway. One that names a section is how a pointer to a static function is written.
 */
void update_expression(struct dwarf_update *update, enum dwarf_id id, const uint8_t *bytes,
		       size_t size)
{
	struct dwarf *dwarf = &update->dwarf;
	const struct dwarf_section *section = &dwarf->sections[id];

	if (size <= DWARF_ADDRESS_SIZE)
		return;

	rela_vec relocs = dwarf_relocs_in(section, bytes, size);

	vec_for_each(rela, &relocs) {
		const struct symbol *symbol =
			&dwarf->editor->image->symbols.at[ELF64_R_SYM(rela->r_info)];

		if (ELF64_R_TYPE(rela->r_info) == R_X86_64_64 && symbol->type == STT_SECTION)
			store_u64(dwarf_patch(dwarf, id, section->data + rela->r_offset),
				  addr_map_to_new(update->map, symbol->addr + rela->r_addend));
	}
}

static struct error *visit(struct die_walk *walk)
{
	vec_for_each(attribute, &walk->die.attributes) {
		uint64_t name = attribute->field.name;
		enum list_kind kind;

		if (name == DW_AT_low_pc && !die_attribute(&walk->die, DW_AT_ranges)) {
			const struct attribute *high = die_attribute(&walk->die, DW_AT_high_pc);

			TRY(high ? visit_pair(walk, attribute, high) :
				   visit_point(walk, attribute));
		} else if (name == DW_AT_entry_pc || name == DW_AT_call_return_pc ||
			   name == DW_AT_call_pc) {
			TRY(visit_point(walk, attribute));
		} else if (attribute_is_list(walk->unit, attribute, &kind)) {
			visit_list(walk, attribute, kind);
		} else {
			/* Of the other values, only an expression is longer than an address and has
			 * a relocation. */
			update_expression(walk->update, walk->unit->id, attribute->bytes,
					  attribute->size);
		}
	}
	return NULL;
}

/* Puts the new list in the place of the pair. The entry point is stated too, where it fits. */
static struct error *scatter(struct die_walk *walk, const struct scattered_scope *scope)
{
	struct unit *unit = walk->unit;
	struct die *die = &walk->die;
	struct addition ranges = { DW_AT_ranges,
				   unit->version >= 4 ? DW_FORM_sec_offset : DW_FORM_data4,
				   scope->list, list_section(unit, LIST_RANGES) };
	struct reshape plain = { .drop = { DW_AT_low_pc, DW_AT_high_pc }, .add = { ranges } };
	struct reshape better = plain;

	TRY(die_read(die, unit, scope->die));
	TRY(die_ranges(&walk->old, unit, die));
	if (is_root(walk))
		better.drop[0] = 0;
	else if (die->tag != DW_TAG_lexical_block && !die_attribute(die, DW_AT_entry_pc))
		better.add[1] = (struct addition){ .name = DW_AT_entry_pc,
						   .form = DW_FORM_addr,
						   .value = addr_map_to_new(walk->update->map,
									    walk->old.at->begin) };
	if (die_reshape(unit, die, &better) || die_reshape(unit, die, &plain))
		return NULL;
	return entry_error(walk, "no space for a range list");
}

/*
 * Clang gives one slot to a call's return address and to a label after that call. If the two have
 * parted, there is no space for another index, and the label loses its address.
 */
static struct error *finalize_points(struct die_walk *walk)
{
	struct dwarf_update *update = walk->update;
	const uint8_t *old_slots = update->dwarf.sections[DWARF_ADDR].data;

	vec_sort_by_key(&walk->points);
	vec_for_each(point, &walk->points) {
		size_t slot = unit_address_slot(walk->unit, point->index) - old_slots;

		if (!update->slot_used[slot])
			store_u64(update->slots.at + slot, point->addr);
		update->slot_used[slot] = true;
		if (load_u64(update->slots.at + slot) == point->addr)
			continue;
		TRY(die_read(&walk->die, walk->unit, point->die));
		if (!die_reshape(walk->unit, &walk->die,
				 &(struct reshape){ .drop = { point->name } }))
			return entry_error(walk, "no space to drop an address");
	}
	return NULL;
}

struct error *update_entries(struct dwarf_update *update, struct unit *unit)
{
	CLEANUP(walk_deinit) struct die_walk walk = { .update = update, .unit = unit };

	for (uint64_t at = unit->root.offset; at < unit->end; at = walk.die.end) {
		TRY(die_read(&walk.die, unit, at));
		TRY(visit(&walk));
	}
	TRY(update_lists(update, unit, LIST_LOCATIONS, &walk.locations, walk.base_changes));
	TRY(update_lists(update, unit, LIST_RANGES, &walk.ranges, walk.base_changes));
	/* From here on, attributes move within their entries. */
	vec_for_each(scope, &walk.ranges.scopes)
		TRY(scatter(&walk, scope));
	TRY(finalize_points(&walk));
	unit_store_abbrevs(unit);
	return NULL;
}
