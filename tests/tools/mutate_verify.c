// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * mutate_verify BEFORE AFTER SEED COUNT [DIR]: damages the optimised kernel or module AFTER in
 * COUNT ways, one at a time, and runs verify on each. The code map is hidden from verify, as if
 * another tool had done the rewrite. The mutants that verify accepts are written to DIR.
 */
#include "kprof/object/addr_map.h"
#include "kprof/object/func.h"
#include "kprof/object/kernel.h"
#include "kprof/object/placement.h"
#include "kprof/safety/flow.h"
#include "kprof/verify/verify.h"
#include "lib/base/output.h"
#include "tests/tools/mutants.h"

struct subject {
	struct mutants mutants;
	struct image stored;
	struct addr_map map;
	const struct moved_func *moved; /* the function chosen for this mutant */
	struct func body;
};

static void flip_byte(struct mutants *mutants, uint64_t addr)
{
	/* Half are single bits, which make the subtler faults. */
	*mutant_at(mutants, addr) ^=
		pick(mutants, 2) ? 1U << pick(mutants, 8) : 1 + pick(mutants, 255);
}

/* Whether both addresses lead to one instruction, through jumps. */
static bool same_place(const struct func *body, uint64_t a, uint64_t b)
{
	const struct insn *first = skip_internal_jumps(body, a);

	return first && first == skip_internal_jumps(body, b);
}

static enum mutation code_byte(struct subject *subject)
{
	struct mutants *mutants = &subject->mutants;
	const insn_vec *insns = &subject->body.insns;
	const struct insn *insn = &insns->at[pick(mutants, insns->len)];
	uint64_t addr = insn->addr + pick(mutants, insn->len);
	struct insn now;

	flip_byte(mutants, addr);
	if (insn_is_direct_branch(insn) && addr >= insn->addr + insn->imm_at &&
	    insn_decode(mutant_at(mutants, insn->addr), insn->len, insn->addr, &now) &&
	    same_place(&subject->body, insn->target, now.target))
		return EXEMPT;
	return DAMAGED;
}

static enum mutation flipped_condition(struct subject *subject)
{
	const insn_vec *insns = &subject->body.insns;

	for (size_t i = pick(&subject->mutants, insns->len); i < insns->len; i++) {
		const struct insn *insn = &insns->at[i];

		if (insn->kind == INSN_COND_JUMP) {
			*mutant_at(&subject->mutants, insn->addr + insn->imm_at - 1) ^= 1;
			return same_place(&subject->body, insn->target, insn_end(insn)) ? EXEMPT :
											  DAMAGED;
		}
	}
	return NOT_APPLICABLE;
}

/* An index among the elements of @v that lie in the chosen function, or v->len. */
#define pick_within(subject, v)                                                 \
	({                                                                      \
		size_t first = vec_lower_bound(v, (subject)->body.addr);        \
		size_t count = vec_lower_bound(v, (subject)->body.end) - first; \
		count ? first + pick(&(subject)->mutants, count) : (v)->len;    \
	})

static enum mutation damage_entry(struct subject *subject, const struct table *table, size_t index)
{
	struct mutants *mutants = &subject->mutants;
	struct table now = *table;

	flip_byte(mutants, table->addr + index * table->stride + pick(mutants, table->stride));
	now.data = mutant_at(mutants, table->addr);

	uint64_t was = table_get(table, index, FIELD_TARGET),
		 is = table_get(&now, index, FIELD_TARGET);

	return was != is && same_place(&subject->body, was, is) ? EXEMPT : DAMAGED;
}

static enum mutation moved_entry(struct subject *subject)
{
	const struct object *kernel = subject->mutants.original;
	size_t i = pick_within(subject, &kernel->sites);

	if (i == kernel->sites.len)
		return NOT_APPLICABLE;
	return damage_entry(subject, site_table(kernel, &kernel->sites.at[i]),
			    kernel->sites.at[i].index);
}

static enum mutation any_entry(struct subject *subject)
{
	const table_vec *tables = &subject->mutants.original->tables;
	const struct table *table = &tables->at[pick(&subject->mutants, tables->len)];

	return table->count ? damage_entry(subject, table, pick(&subject->mutants, table->count)) :
			      NOT_APPLICABLE;
}

/* Whether all from @addr up to @end is the padding of one rewritten function. */
static bool is_rewritten_padding(const struct subject *subject, uint64_t addr, uint64_t end)
{
	const struct symbol *function = function_at(&subject->mutants.original->symtab, addr);

	return function && addr >= function->addr + function->size &&
	       end <= function->addr + function->max_size &&
	       vec_find(&subject->map.funcs, function->addr);
}

/* Exempt if no look-up changes, or only one in the padding of a rewritten function. */
static enum mutation damage_orc(struct subject *subject, size_t index)
{
	struct mutants *mutants = &subject->mutants;
	const struct orc_table *orc = &mutants->original->orc;
	const orc_vec *entries = &orc->entries;
	uint64_t ip = orc->ip_addr + index * ORC_IP_SIZE;

	if (index >= entries->len)
		return NOT_APPLICABLE;

	const struct orc_entry *entry = &entries->at[index];
	bool shadowed = index + 1 < entries->len && entry[1].addr == entry->addr;

	if (pick(mutants, 2)) {
		flip_byte(mutants,
			  orc->state_addr + index * ORC_STATE_SIZE + pick(mutants, ORC_STATE_SIZE));
		return shadowed ? EXEMPT : DAMAGED;
	}
	flip_byte(mutants, ip + pick(mutants, ORC_IP_SIZE));

	uint64_t now = ip + load_s32(mutant_at(mutants, ip));

	if (index && entry[-1].state == entry->state)
		return EXEMPT;
	return is_rewritten_padding(subject, MIN(now, entry->addr), MAX(now, entry->addr)) ?
		       EXEMPT :
		       DAMAGED;
}

static enum mutation moved_orc(struct subject *subject)
{
	return damage_orc(subject, pick_within(subject, &subject->mutants.original->orc.entries));
}

/* A patched kernel has many spare entries at one address. The first and last stand for them all. */
static enum mutation any_orc(struct subject *subject)
{
	const orc_vec *entries = &subject->mutants.original->orc.entries;
	size_t i = pick(&subject->mutants, entries->len);

	if (i && i + 1 < entries->len && entries->at[i - 1].addr == entries->at[i + 1].addr)
		return NOT_APPLICABLE;
	return damage_orc(subject, i);
}

static uint8_t *pick_reloc(struct subject *subject)
{
	const reloc_vec *relocs = &subject->mutants.original->relocs;
	size_t i = pick(&subject->mutants, 4) ? pick_within(subject, relocs) :
						pick(&subject->mutants, relocs->len);

	const struct object *kernel = subject->mutants.original;

	/* Before the link, such a relocation is the ORC entry itself, which has mutations of its
	 * own. */
	if (i >= relocs->len ||
	    (object_is_relocatable(kernel) &&
	     relocs->at[i].addr - kernel->orc.ip_addr < kernel->orc.entries.len * ORC_IP_SIZE))
		return NULL;
	return subject->mutants.bytes + relocs->at[i].offset;
}

static uint8_t *section_header(struct mutants *mutants, const struct section *section)
{
	return mutants->bytes + load_u64(mutants->bytes + offsetof(Elf64_Ehdr, e_shoff)) +
	       (section - mutants->original->image.sections.at) * sizeof(Elf64_Shdr);
}

static enum mutation dropped_reloc(struct subject *subject)
{
	struct mutants *mutants = &subject->mutants;
	uint8_t *raw = pick_reloc(subject);

	vec_for_each(section, &mutants->original->image.sections) {
		if (raw && section->type == SHT_RELA &&
		    (uint64_t)(raw - mutants->bytes) - section->offset < section->size) {
			memmove(raw,
				mutants->bytes + section->offset + section->size -
					sizeof(Elf64_Rela),
				sizeof(Elf64_Rela));
			add_to_u64(section_header(mutants, section) + offsetof(Elf64_Shdr, sh_size),
				   -(int64_t)sizeof(Elf64_Rela));
			memset(mutants->bytes + section->offset + section->size -
				       sizeof(Elf64_Rela),
			       0, sizeof(Elf64_Rela));
			return DAMAGED;
		}
	}
	return NOT_APPLICABLE;
}

static enum mutation changed_reloc(struct subject *subject)
{
	uint8_t *raw = pick_reloc(subject);

	if (!raw)
		return NOT_APPLICABLE;
	/* Its place, type or addend. */
	raw[8 * pick(&subject->mutants, 3)] ^= 1 << pick(&subject->mutants, 3);
	return DAMAGED;
}

static enum mutation resized_symbol(struct subject *subject)
{
	struct mutants *mutants = &subject->mutants;
	const struct symbol *function =
		function_at(&mutants->original->symtab, subject->moved->hot.addr);

	add_to_u64(mutant_symbol(mutants, &mutants->original->image.symbols.at[function->index],
				 offsetof(Elf64_Sym, st_size)),
		   -1);
	return DAMAGED;
}

static enum mutation other_byte(struct subject *subject)
{
	struct mutants *mutants = &subject->mutants;
	const struct object *kernel = mutants->original;
	const struct section *section =
		image_section(&kernel->image, pick(mutants, 2) ? ".text" : ".data");

	if (!section || !section->size)
		return NOT_APPLICABLE;

	uint64_t addr = section->addr + pick(mutants, section->size);
	const struct symbol *function = function_at(&kernel->symtab, addr);

	if (function && vec_find(&subject->map.funcs, function->addr))
		return NOT_APPLICABLE;
	flip_byte(mutants, addr);
	return DAMAGED;
}

static const struct {
	const char *name;
	enum mutation (*apply)(struct subject *subject);
} kinds[] = {
	{ "a byte of rewritten code", code_byte },
	{ "a flipped condition", flipped_condition },
	{ "a table entry in rewritten code", moved_entry },
	{ "a byte of rewritten code", code_byte },
	{ "any table entry", any_entry },
	{ "an ORC entry in rewritten code", moved_orc },
	{ "any ORC entry", any_orc },
	{ "a byte of rewritten code", code_byte },
	{ "a dropped relocation", dropped_reloc },
	{ "a changed relocation", changed_reloc },
	{ "a symbol's size", resized_symbol },
	{ "a byte of other code or data", other_byte },
};

/* Loading has relocated a module, so the copy is made from the file as it is stored. */
static void start_without_map(struct subject *subject)
{
	struct mutants *mutants = &subject->mutants;
	const struct section *map = code_map_section(&mutants->original->image);

	free(mutants->bytes);
	mutants->bytes = xmemdup(subject->stored.file.data, subject->stored.file.size);
	memset(mutants->bytes + map->offset, 0, map->size);
	store_u32(section_header(mutants, map) + offsetof(Elf64_Shdr, sh_type), SHT_NOBITS);
}

static bool is_refused(const struct subject *subject, const struct object *before)
{
	CLEANUP(image_close) struct image mutant = { 0 };
	CLEANUP(verification_deinit) struct verification result = { 0 };
	size_t size = subject->stored.file.size;

	must(image_adopt(&mutant, "mutant", xmemdup(subject->mutants.bytes, size), size));
	if (object_is_relocatable(before))
		must(module_place(&mutant, PLACE_APART));
	must(verify_images(&result, &before->image, &mutant));
	return findings_count(&result.findings, SEVERITY_ERROR);
}

static enum mutation mutate(struct subject *subject, size_t kind)
{
	const struct object *after = subject->mutants.original;
	const struct moved_func *moved =
		&subject->map.funcs.at[pick(&subject->mutants, subject->map.funcs.len)];

	if (moved->is_prefix)
		return NOT_APPLICABLE;
	subject->moved = moved;
	func_load(&subject->body, after, function_at(&after->symtab, moved->hot.addr));
	if (moved->cold.addr > moved->hot.addr)
		func_add_range(&subject->body, moved->cold);
	start_without_map(subject);

	enum mutation mutation = kinds[kind].apply(subject);

	func_deinit(&subject->body);
	return mutation;
}

static void save(const struct subject *subject, const char *dir, size_t number)
{
	AUTO_FREE char *path = xasprintf("%s/%zu", dir, number);

	must(file_write(path, 0666, subject->mutants.bytes, subject->stored.file.size));
}

int main(int argc, char **argv)
{
	CLEANUP(object_close) struct object before = { 0 };
	CLEANUP(object_close) struct object after = { 0 };
	struct subject subject = { .mutants.original = &after };

	if (argc != 5 && argc != 6)
		must(error_failed("usage: mutate_verify BEFORE AFTER SEED COUNT [DIR]"));
	must(kernel_open(&before, argv[1]));
	must(kernel_open(&after, argv[2]));
	must(image_open(&subject.stored, argv[2]));
	must(addr_map_read(&subject.map, &after.image));
	if (!subject.map.funcs.len)
		must(error_failed("%s: no function was rewritten", argv[2]));
	subject.mutants.random = strtoull(argv[3], NULL, 0);
	start_without_map(&subject);
	if (is_refused(&subject, &before))
		must(error_failed("%s: verify refuses it even without damage", argv[2]));
	for (size_t made = 0, turn = 0, count = strtoull(argv[4], NULL, 0); made < count; turn++) {
		size_t kind = turn % ARRAY_SIZE(kinds);
		enum mutation mutation = mutate(&subject, kind);

		if (mutation == NOT_APPLICABLE)
			continue;
		made++;

		bool caught = is_refused(&subject, &before);

		score(&subject.mutants, kinds[kind].name, mutation, caught);
		if (!caught && mutation == DAMAGED)
			printf("missed mutant %zu: %s\n", made, kinds[kind].name);
		if (!caught && argc == 6)
			save(&subject, argv[5], made);
	}
	addr_map_deinit(&subject.map);
	image_close(&subject.stored);
	return finish_mutants(&subject.mutants);
}
