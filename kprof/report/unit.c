// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/unit.h"

#include "arch/x86/plt.h"
#include "lib/elf/suffix.h"

#define HUGE_PAGE_MASK (((uint64_t)2 << 20) - 1)

/* perf's order of preference among aliases. */
enum {
	RANK_GLOBAL = 1,
	RANK_STRONG = 2,
	RANK_TYPED = 4,
	RANK_SIZED = 8,
};

struct unit *unit_create(enum unit_kind kind, const char *name, const char *recorded)
{
	struct unit *unit = xcalloc(1, sizeof(*unit));

	unit->kind = kind;
	unit->name = xstrdup(name);
	unit->recorded = recorded ? xstrdup(recorded) : NULL;
	return unit;
}

void unit_destroy(struct unit *unit)
{
	if (!unit)
		return;
	free(unit->name);
	free(unit->recorded);
	image_close(&unit->image);
	image_close(&unit->debug);
	image_close(&unit->mini_debug);
	vec_free(&unit->routines);
	vec_free(&unit->aliases);
	vec_free(&unit->thunks);
	texts_free(&unit->names);
	free(unit);
}

const char *unit_kind_name(enum unit_kind kind)
{
	static const char *const names[] = { "kernel",	   "module", "bpf",
					     "trampoline", "user",   "unknown" };

	return names[kind];
}

void unit_add_symbol(struct unit *unit, uint64_t addr, uint64_t size, uint64_t limit,
		     const char *name, uint8_t bind, bool typed)
{
	vec_push(&unit->routines,
		 (struct routine){ .addr = addr,
				   .size = MIN(size, limit - addr),
				   .reach = limit - addr,
				   .name = name,
				   .unit = unit,
				   .rank = (size ? RANK_SIZED : 0) | (typed ? RANK_TYPED : 0) |
					   (bind != STB_WEAK ? RANK_STRONG : 0) |
					   (bind == STB_GLOBAL ? RANK_GLOBAL : 0) });
}

static void add_plt_stubs(struct unit *unit)
{
	AUTO_VEC plt_stub_vec stubs = { 0 };
	const struct section *plt = image_section(&unit->image, ".plt");

	/* What comes before the first stub calls the dynamic linker. */
	if (plt && section_is_executable(plt) && plt->size)
		unit_add_symbol(unit, plt->addr, 0, plt->addr + plt->size, plt->name, STB_WEAK,
				false);
	plt_find_stubs(&stubs, &unit->image);
	vec_for_each(stub, &stubs) {
		vec_push(&unit->names,
			 stub->import ? xasprintf("%s@plt", stub->import) :
					xasprintf("*ABS*+0x%" PRIx64 "@plt", stub->resolver));
		unit_add_symbol(unit, stub->addr, stub->size, stub->addr + stub->size,
				*vec_last(&unit->names), STB_GLOBAL, true);
	}
}

/* Arm marks its kinds of code with $a, $t and $x, and a Thumb function with an odd address. */
static void add_image_symbol(struct unit *unit, const struct symbol *symbol)
{
	const struct image *image = &unit->image;
	const struct section *section = &image->sections.at[symbol->section];
	bool typed = symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
	uint64_t addr = symbol->addr & ~(uint64_t)(typed && image->machine == EM_ARM);

	if (section_is_executable(section) && addr - section->addr < section->size &&
	    *symbol->name && (typed || *symbol->name != '$') && symbol->type != STT_SECTION)
		unit_add_symbol(unit, addr, symbol->size, section->addr + section->size,
				symbol->name, symbol->bind, typed);
}

void unit_add_image_symbols(struct unit *unit)
{
	const struct image *image = &unit->image;
	uint64_t first = UINT64_MAX;

	vec_for_each(section, &image->sections) {
		if (section_is_executable(section) && section->size) {
			first = MIN(first, section->addr);
			unit->end = MAX(unit->end, section->addr + section->size);
		}
	}
	unit->base = unit->end ? first & ~HUGE_PAGE_MASK : 0;
	vec_for_each(symbol, &image->symbols)
		if (symbol->section < image->sections.len)
			add_image_symbol(unit, symbol);
	if (unit->kind == UNIT_USER)
		add_plt_stubs(unit);
}

static bool is_better_name(const struct routine *a, const struct routine *b)
{
	size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");

	/* The array of all retpolines starts with the first of them. */
	if (a->role == ROUTINE_RETPOLINE &&
	    ends_with(a->name, "_array") != ends_with(b->name, "_array"))
		return ends_with(b->name, "_array");
	if (a->rank != b->rank)
		return a->rank > b->rank;
	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	return strlen(a->name) > strlen(b->name);
}

static enum routine_role role_of(const struct unit *unit, const char *name)
{
	if (starts_with(name, "__pfx_") || starts_with(name, "__cfi_"))
		return ROUTINE_PREFIX;
	if (starts_with(name, "__x86_indirect_") || starts_with(name, "__llvm_retpoline_"))
		return ROUTINE_RETPOLINE;
	if (ends_with(name, "_return_thunk") ||
	    (starts_with(name, "srso_") && ends_with(name, "_safe_ret")))
		return ROUTINE_RETURN_THUNK;
	if (starts_with(name, "__SCT__") || ends_with(name, "@plt"))
		return ROUTINE_STUB;
	if (unit->kind == UNIT_KERNEL &&
	    (starts_with(name, "asm_exc_") || starts_with(name, "asm_sysvec_") ||
	     starts_with(name, "asm_fred_entrypoint_") || ends_with(name, "_entries_start")))
		return ROUTINE_HANDLER;
	return ROUTINE_PLAIN;
}

static void merge_aliases(struct unit *unit)
{
	size_t kept = 0;

	vec_for_each(symbol, &unit->routines) {
		struct routine *last = kept ? &unit->routines.at[kept - 1] : NULL;

		symbol->role = role_of(unit, symbol->name);
		if (!last || last->addr != symbol->addr) {
			unit->routines.at[kept++] = *symbol;
			continue;
		}

		uint64_t size = MAX(last->size, symbol->size);
		uint8_t role = MAX(last->role, symbol->role);
		bool better = is_better_name(symbol, last);

		vec_push(&unit->aliases, better ? *last : *symbol);
		if (better)
			*last = *symbol;
		last->size = size;
		last->role = role;
	}
	unit->routines.len = kept;
}

static void add_thunk(struct unit *unit, const struct routine *routine)
{
	if (!unit->thunks.len || vec_last(&unit->thunks)->end != routine->addr)
		vec_push(&unit->thunks, (struct address_range){ .addr = routine->addr });
	vec_last(&unit->thunks)->end = routine->addr + routine->reach;
}

void unit_settle(struct unit *unit)
{
	uint64_t outer_end = 0;

	vec_sort_by_key(&unit->routines);
	merge_aliases(unit);
	vec_for_each(routine, &unit->routines) {
		bool is_first = routine == unit->routines.at;
		bool is_inner = routine->addr < outer_end;

		routine->continues = is_inner || (!is_first && routine[-1].role == ROUTINE_PREFIX);
		if (is_inner && !routine->size)
			routine->size = outer_end - routine->addr;
		outer_end = MAX(outer_end, routine->addr + routine->size);
		if (routine != vec_last(&unit->routines))
			routine->reach = MIN(routine->reach, routine[1].addr - routine->addr);
		routine->size = routine->size ? MIN(routine->size, routine->reach) : routine->reach;
		/* What lies after a program's function may be another, whose name was stripped. */
		if (unit->kind == UNIT_USER)
			routine->reach = routine->size;
		if (routine_is_thunk(routine))
			add_thunk(unit, routine);
	}
}

struct routine *unit_routine_at(const struct unit *unit, uint64_t addr)
{
	struct routine *routine = vec_floor(&unit->routines, addr);

	return routine && addr - routine->addr < routine->reach ? routine : NULL;
}

bool unit_is_thunk(const struct unit *unit, uint64_t addr)
{
	if (!unit->thunks.len || addr < unit->thunks.at->addr ||
	    addr >= vec_last(&unit->thunks)->end)
		return false;
	return addr < vec_floor(&unit->thunks, addr)->end;
}

uint64_t unit_offset_address(const struct unit *unit, uint64_t offset)
{
	if (unit->kind != UNIT_USER)
		return unit->base + offset;
	vec_for_each(segment, &unit->image.segments)
		if ((segment->flags & PF_X) && offset - segment->offset < segment->file_size)
			return segment->addr + (offset - segment->offset);
	return image_is_open(&unit->image) ? UINT64_MAX : offset;
}

const uint8_t *routine_code(const struct routine *routine)
{
	const struct image *image = &routine->unit->image;

	return image->machine == EM_X86_64 ? image_bytes(image, routine->addr, routine->size) :
					     NULL;
}

size_t routine_stem_length(const struct routine *routine)
{
	return suffixes_of(routine->name).hot_length;
}
