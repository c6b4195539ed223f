// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds code addresses that are computed at run time. The assembler works out the distance between
 * two labels by itself, so only the address that it is added to has a relocation, if anything has.
 * We therefore follow every code address that an instruction takes through the registers. If it is
 * ever used in arithmetic, the code around it and the code that computes must both stay.
 */
#include "arch/x86/effects.h"
#include "arch/x86/thunks.h"
#include "kprof/safety/safety.h"
#include "lib/base/cursor.h"

/* An address that is still in a register after this many instructions counts as used. */
#define MAX_STEPS 4096
#define MAX_TABLE_SIZE 4096

struct address_path {
	uint64_t addr;
	reg_set regs; /* that hold the address */
};

struct address_search {
	const struct safety *safety;
	const struct object *kernel;
	capacity_vec *capacities;
	uint64_t origin; /* the instruction that took the address */
	uint64_t base;	 /* the address */
	VEC(struct address_path) paths;
};

static void mark_unmovable(struct address_search *search, uint64_t addr)
{
	struct capacity *capacity = vec_floor(search->capacities, addr);

	if (capacity && addr < capacity->end && !capacity->referrer)
		capacity->referrer = search->origin;
}

/* Data among the code may be a table of offsets, from its start or from each entry. */
static void mark_table_targets(struct address_search *search)
{
	const struct symtab *symtab = &search->kernel->symtab;
	const struct symbol *function = function_at(symtab, search->base);
	size_t next = vec_lower_bound(&symtab->by_addr, search->base + 1);
	uint64_t end = search->base + MAX_TABLE_SIZE;

	if (!range_holds(search->kernel->core_text, search->base) ||
	    (function && function->sized && search->base - function->addr < function->size))
		return;
	if (next < symtab->by_addr.len)
		end = MIN(end, symtab->by_addr.at[next].addr);
	for (uint64_t addr = search->base; addr + 4 <= end; addr += 4) {
		const uint8_t *entry = image_bytes(&search->kernel->image, addr, 4);

		if (!entry)
			break;
		mark_unmovable(search, search->base + load_s32(entry));
		mark_unmovable(search, addr + load_s32(entry));
	}
}

/* The instruction at @addr computes with the address, and @offset is its constant operand. */
static void note_use(struct address_search *search, uint64_t addr, uint64_t offset)
{
	mark_unmovable(search, addr);
	mark_unmovable(search, search->origin);
	mark_unmovable(search, search->base);
	mark_unmovable(search, search->base + offset);
	mark_table_targets(search);
}

static void add_path(struct address_search *search, uint64_t addr, reg_set regs)
{
	vec_for_each(path, &search->paths)
		if (path->addr == addr)
			regs &= ~path->regs;
	if (regs)
		vec_push(&search->paths, (struct address_path){ addr, regs });
}

/* Reading what lies before a function, as a kCFI check does, computes no address within it. */
static bool computes_with(const struct effects *effects, reg_set regs)
{
	if ((effects->index & regs) ||
	    ((effects->base & regs) && (effects->index || effects->displacement > 0)))
		return true;
	return (effects->reads & regs) && effects->operation == OP_COMPUTE;
}

/* Adds the paths that branch off at @insn, and returns the registers that hold the address next. */
static reg_set step(struct address_search *search, const struct insn *insn, reg_set regs)
{
	const struct object *kernel = search->kernel;
	const struct site *key = object_site(kernel, TABLE_STATIC_KEYS, insn->addr);
	enum thunk_kind thunk = thunk_target(&kernel->symtab, insn);
	struct effects effects = insn_effects(insn);

	if (computes_with(&effects, regs)) {
		note_use(search, insn->addr, (uint64_t)effects.immediate + effects.displacement);
		return 0;
	}
	if (key) {
		add_path(search, site_target(key), regs);
		return regs;
	}
	if (insn_is_direct_branch(insn) && !thunk)
		add_path(search, insn->target,
			 insn->kind == INSN_CALL ? regs & REGS_ARGUMENTS : regs);
	if (insn->kind == INSN_CALL || insn->kind == INSN_INDIRECT_CALL)
		return thunk == THUNK_FENTRY ? regs : regs & REGS_CALLEE_SAVED;
	if (!insn_falls_through(insn))
		return 0;
	if (effects.operation == OP_MOVE && (effects.reads & regs))
		return regs | (effects.writes & ~REGS_RSP);
	return regs & ~effects.writes;
}

/* A path ends with its function: what follows a last call that does not return is other code. */
static void follow(struct address_search *search, uint64_t start, reg_set regs)
{
	const struct object *kernel = search->kernel;
	size_t steps = 0;
	struct insn insn;

	search->paths.len = 0;
	add_path(search, start, regs);
	for (size_t i = 0; i < search->paths.len; i++) {
		struct address_path path = search->paths.at[i];
		const struct symbol *function = function_at(&kernel->symtab, path.addr);
		uint64_t end = function ? function->addr + function->size : 0;
		const uint8_t *bytes =
			path.addr < end ? image_bytes(&kernel->image, path.addr, end - path.addr) :
					  NULL;

		for (; bytes && path.regs && insn_decode(bytes, end - path.addr, path.addr, &insn);
		     bytes += insn.len, path.addr += insn.len) {
			if (++steps > MAX_STEPS)
				return note_use(search, search->origin, 0);
			path.regs = step(search, &insn, path.regs);
		}
	}
}

static bool names_code(const struct object *kernel, const struct reloc *reloc)
{
	const struct image *image = &kernel->image;
	uint32_t section = image->symbols.at[reloc->symbol].section;

	return reloc->type != R_X86_64_NONE && section < image->sections.len &&
	       section_is_executable(&image->sections.at[section]) &&
	       !(image->sections.at[section].flags & SHF_WRITE);
}

static void take_address(struct address_search *search, const struct insn *insn, uint64_t base,
			 bool loaded)
{
	struct effects effects = insn_effects(insn);

	search->origin = insn->addr;
	search->base = base;
	/*
	 * An address where no symbol starts has a bias, which only arithmetic can take off again.
	 */
	if (!vec_find(&search->kernel->symtab.by_addr, base) && !insn_takes_own_address(insn))
		mark_unmovable(search, insn->addr);
	if (effects.operation == OP_COMPUTE ||
	    (!loaded && effects.loads && effects.displacement == (int64_t)base))
		note_use(search, insn->addr, 0);
	else if (effects.operation == OP_MOVE)
		follow(search, insn_end(insn), effects.writes & ~REGS_RSP);
}

/* An operand may be a code address, or a variable whose initial value is one. */
static void search_operand(struct address_search *search, const struct insn *insn, uint64_t addr,
			   bool is_code)
{
	const struct reloc *pointer = vec_find(&search->kernel->relocs, addr);

	if (is_code)
		take_address(search, insn, addr, false);
	else if (pointer && pointer->type == R_X86_64_64 && names_code(search->kernel, pointer) &&
		 insn_effects(insn).loads)
		take_address(search, insn, pointer->value, true);
}

static void search_function(struct address_search *search, const struct symbol *function,
			    insn_vec *insns)
{
	const struct object *kernel = search->kernel;
	const uint8_t *bytes = image_bytes(&kernel->image, function->addr, function->size);

	if (!bytes)
		return;
	insns_decode(bytes, function->size, function->addr, insns);
	vec_for_each(insn, insns)
		if (insn->rip_relative)
			search_operand(search, insn, insn->target,
				       range_holds(kernel->core_text, insn->target));
	vec_for_range(reloc, &kernel->relocs, function->addr, function->addr + function->size) {
		const struct insn *insn = insn_covering(insns, reloc->addr);

		if (!insn || insn_is_direct_branch(insn) || is_switch_jump(search->safety, insn))
			continue;
		if (!reloc_is_relative(reloc))
			search_operand(search, insn, reloc->value, names_code(kernel, reloc));
		else if (names_code(kernel, reloc) && !range_holds(kernel->core_text, insn->target))
			take_address(search, insn, insn->target, false);
	}
}

void computed_addresses_find(const struct safety *safety, capacity_vec *capacities)
{
	const struct object *kernel = safety->kernel;
	struct address_search search = { .safety = safety,
					 .kernel = kernel,
					 .capacities = capacities };
	AUTO_VEC insn_vec insns = { 0 };

	vec_for_each(function, &kernel->symtab.functions)
		if (!function_is_prefix(function))
			search_function(&search, function, &insns);
	vec_free(&search.paths);
}
