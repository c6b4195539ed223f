// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds what points into the middle of a function. */
#include "kprof/safety/safety.h"
#include "lib/base/cursor.h"

struct search {
	const struct kernel *kernel;
	room_vec *rooms;
	uint8_t *inside; /* a bit for each byte of .text that is in a room and not its first */
	uint64_t swept;
	insn_vec insns; /* from @swept on, as far as they decode */
};

static bool is_inside(const struct search *search, uint64_t addr)
{
	uint64_t offset = addr - search->kernel->text->addr;

	return offset < search->kernel->text->size &&
	       (search->inside[offset / 8] >> offset % 8 & 1);
}

static void note(struct search *search, uint64_t target, uint64_t referrer)
{
	struct room *room = vec_floor(search->rooms, target);

	if (room && !room->referrer)
		room->referrer = referrer;
}

static void search_relocs(struct search *search)
{
	const struct kernel *kernel = search->kernel;

	vec_for_each(reloc, &kernel->relocs) {
		if (reloc->type == R_X86_64_NONE ||
		    (!is_inside(search, reloc->value) && !is_inside(search, reloc->value + 4)))
			continue;

		/* In code the offset counts from the end of the field. */
		bool biased =
			reloc_is_relative(reloc) && image_is_code(&kernel->image, reloc->addr);
		uint64_t target = reloc->value + (biased ? 4 : 0);

		if (is_inside(search, target) && !kernel_sorted_at(kernel, reloc->addr) &&
		    !kernel_field_at(kernel, reloc->addr) && !kernel_inroad_at(kernel, reloc->addr))
			note(search, target, reloc->addr ? reloc->addr : 1);
	}
}

/* The code around @addr, from a place where an instruction is known to start; or an empty span. */
static struct span code_around(const struct kernel *kernel, uint64_t addr)
{
	const struct section *section = image_section_at(&kernel->image, addr);
	const struct function *function = function_at(&kernel->functions, addr);

	vec_for_range(site, &kernel->sites, addr - UINT8_MAX, addr + 1) {
		const struct table *table = site_table(kernel, site);

		if (table->id != TABLE_ALTERNATIVES || site->field != FIELD_TARGET)
			continue;

		uint64_t end = site->addr + alternative_replacement_length(table, site->index);

		if (addr < end)
			return (struct span){ site->addr, end };
	}
	if (section && !strcmp(section->name, FEATURE_TESTS_SECTION))
		return (struct span){ section->addr, section->addr + section->size };
	return function ? (struct span){ function->addr, function->addr + function->max_size } :
			  (struct span){ 0 };
}

/* The bytes at @addr would reach @target if they were what they look like. Decode them to see. */
static void confirm(struct search *search, uint64_t addr, uint64_t target)
{
	const struct kernel *kernel = search->kernel;
	const struct room *room = vec_floor(search->rooms, target);

	if (!room || room->referrer || (addr >= room->addr && addr < room->end) ||
	    kernel_inroad_at(kernel, addr + 1))
		return;

	struct span code = code_around(kernel, addr);

	if (code.addr != search->swept) {
		const uint8_t *bytes =
			code.addr ? image_bytes(&kernel->image, code.addr, code.end - code.addr) :
				    NULL;

		search->swept = code.addr;
		search->insns.len = 0;
		if (bytes)
			insns_decode(bytes, code.end - code.addr, code.addr, &search->insns);
	}

	const struct insn *insn = insn_covering(&search->insns, addr);

	if (!insn)
		note(search, target, addr);
	else if (insn->target > room->addr && insn->target < room->end &&
		 !kernel_inroad_at(kernel, insn_end(insn) - 4))
		note(search, insn->target, insn->addr);
}

/* Decoding all the text would take seconds, so look for bytes that could be references. */
static void search_code(struct search *search, const struct section *section)
{
	const uint8_t *code = section->data;

	for (uint64_t i = 0; i + 2 <= section->size; i++) {
		uint64_t addr = section->addr + i;
		uint8_t byte = code[i];

		if (byte == 0xeb || (byte & 0xf0) == 0x70 || (byte & 0xfc) == 0xe0) {
			uint64_t target = addr + 2 + (uint64_t)(int8_t)code[i + 1];

			if (is_inside(search, target))
				confirm(search, addr, target);
		}
		if (i + 5 > section->size)
			continue;

		bool modrm = (byte & 0xc7) == 0x05;
		uint64_t target = addr + 5 + load_s32(code + i + 1);

		if (!modrm && (byte & 0xfe) != 0xe8 && byte != 0xf8 && (byte & 0xf0) != 0x80)
			continue;
		/* An immediate of up to four bytes may follow a RIP-relative displacement. */
		if (is_inside(search, target))
			confirm(search, addr, target);
		else if (modrm && is_inside(search, target + 4))
			confirm(search, addr, target + 4);
	}
}

void references_find(const struct kernel *kernel, room_vec *rooms)
{
	AUTO_FREE uint8_t *inside = xcalloc(kernel->text->size / 8 + 1, 1);
	struct search search = { .kernel = kernel, .rooms = rooms, .inside = inside };

	vec_for_each(room, rooms) {
		for (uint64_t addr = room->addr + 1; addr < room->end; addr++) {
			uint64_t offset = addr - kernel->text->addr;

			if (offset < kernel->text->size)
				inside[offset / 8] |= 1 << offset % 8;
		}
	}
	search_relocs(&search);
	vec_for_each(section, &kernel->image.sections)
		if (section_is_code(section))
			search_code(&search, section);
	vec_free(&search.insns);
}
