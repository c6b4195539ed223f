// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/dso.h"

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

struct dso *dso_create(enum dso_kind kind, const char *name, const char *recorded)
{
	struct dso *dso = xcalloc(1, sizeof(*dso));

	dso->kind = kind;
	dso->name = xstrdup(name);
	dso->recorded = recorded ? xstrdup(recorded) : NULL;
	return dso;
}

void dso_destroy(struct dso *dso)
{
	if (!dso)
		return;
	free(dso->name);
	free(dso->recorded);
	source_close(dso->source);
	vec_free(&dso->variables);
	vec_free(&dso->tables);
	vec_free(&dso->sites);
	image_close(&dso->image);
	image_close(&dso->debug);
	image_close(&dso->mini_debug);
	vec_free(&dso->entries);
	vec_free(&dso->aliases);
	vec_free(&dso->thunks);
	texts_free(&dso->names);
	free(dso);
}

const char *dso_kind_name(enum dso_kind kind)
{
	static const char *const names[] = { "kernel",	   "module", "bpf",
					     "trampoline", "user",   "unknown" };

	return names[kind];
}

void dso_add_symbol(struct dso *dso, uint64_t addr, uint64_t size, uint64_t limit, const char *name,
		    uint8_t bind, bool typed)
{
	vec_push(&dso->entries,
		 (struct hist_entry){ .addr = addr,
				      .size = MIN(size, limit - addr),
				      .max_size = limit - addr,
				      .name = name,
				      .dso = dso,
				      .rank = (size ? RANK_SIZED : 0) | (typed ? RANK_TYPED : 0) |
					      (bind != STB_WEAK ? RANK_STRONG : 0) |
					      (bind == STB_GLOBAL ? RANK_GLOBAL : 0) });
}

static void add_plt_stubs(struct dso *dso)
{
	AUTO_VEC plt_stub_vec stubs = { 0 };
	const struct section *plt = image_section(&dso->image, ".plt");

	/* What comes before the first stub calls the dynamic linker. */
	if (plt && section_is_executable(plt) && plt->size)
		dso_add_symbol(dso, plt->addr, 0, plt->addr + plt->size, plt->name, STB_WEAK,
			       false);
	plt_find_stubs(&stubs, &dso->image);
	vec_for_each(stub, &stubs) {
		vec_push(&dso->names, stub->import ?
					      xasprintf("%s@plt", stub->import) :
					      xasprintf("*ABS*+0x%" PRIx64 "@plt", stub->resolver));
		dso_add_symbol(dso, stub->addr, stub->size, stub->addr + stub->size,
			       *vec_last(&dso->names), STB_GLOBAL, true);
	}
}

/* Arm marks its kinds of code with $a, $t and $x, and a Thumb function with an odd address. */
static void add_image_symbol(struct dso *dso, const struct symbol *symbol)
{
	const struct image *image = &dso->image;
	const struct section *section = &image->sections.at[symbol->section];
	bool typed = symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
	uint64_t addr = symbol->addr & ~(uint64_t)(typed && image->machine == EM_ARM);

	if (section_is_executable(section) && addr - section->addr < section->size &&
	    *symbol->name && (typed || *symbol->name != '$') && symbol->type != STT_SECTION)
		dso_add_symbol(dso, addr, symbol->size, section->addr + section->size, symbol->name,
			       symbol->bind, typed);
}

void dso_add_image_symbols(struct dso *dso)
{
	const struct image *image = &dso->image;
	uint64_t first = UINT64_MAX;

	vec_for_each(section, &image->sections) {
		if (section_is_executable(section) && section->size) {
			first = MIN(first, section->addr);
			dso->end = MAX(dso->end, section->addr + section->size);
		}
	}
	dso->base = dso->end ? first & ~HUGE_PAGE_MASK : 0;
	vec_for_each(symbol, &image->symbols)
		if (symbol->section < image->sections.len)
			add_image_symbol(dso, symbol);
	if (dso->kind == DSO_USER)
		add_plt_stubs(dso);
}

static bool is_better_name(const struct hist_entry *a, const struct hist_entry *b)
{
	size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");

	/* The array of all retpolines starts with the first of them. */
	if (a->role == SYMBOL_RETPOLINE &&
	    ends_with(a->name, "_array") != ends_with(b->name, "_array"))
		return ends_with(b->name, "_array");
	if (a->rank != b->rank)
		return a->rank > b->rank;
	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	return strlen(a->name) > strlen(b->name);
}

static enum symbol_role role_of(const struct dso *dso, const char *name)
{
	if (starts_with(name, "__pfx_") || starts_with(name, "__cfi_"))
		return SYMBOL_PREFIX;
	if (starts_with(name, "__x86_indirect_") || starts_with(name, "__llvm_retpoline_"))
		return SYMBOL_RETPOLINE;
	if (ends_with(name, "_return_thunk") ||
	    (starts_with(name, "srso_") && ends_with(name, "_safe_ret")))
		return SYMBOL_RETURN_THUNK;
	if (starts_with(name, "__SCT__") || ends_with(name, "@plt"))
		return SYMBOL_STUB;
	if (dso->kind == DSO_KERNEL &&
	    (starts_with(name, "asm_exc_") || starts_with(name, "asm_sysvec_") ||
	     starts_with(name, "asm_fred_entrypoint_") || ends_with(name, "_entries_start")))
		return SYMBOL_HANDLER;
	return SYMBOL_PLAIN;
}

static void merge_aliases(struct dso *dso)
{
	size_t kept = 0;

	vec_for_each(symbol, &dso->entries) {
		struct hist_entry *last = kept ? &dso->entries.at[kept - 1] : NULL;

		symbol->role = role_of(dso, symbol->name);
		if (!last || last->addr != symbol->addr) {
			dso->entries.at[kept++] = *symbol;
			continue;
		}

		uint64_t size = MAX(last->size, symbol->size);
		uint8_t role = MAX(last->role, symbol->role);
		bool better = is_better_name(symbol, last);

		vec_push(&dso->aliases, better ? *last : *symbol);
		if (better)
			*last = *symbol;
		last->size = size;
		last->role = role;
	}
	dso->entries.len = kept;
}

static void add_thunk(struct dso *dso, const struct hist_entry *entry)
{
	if (!dso->thunks.len || vec_last(&dso->thunks)->end != entry->addr)
		vec_push(&dso->thunks, (struct range){ .addr = entry->addr });
	vec_last(&dso->thunks)->end = entry->addr + entry->max_size;
}

void dso_finalize(struct dso *dso)
{
	uint64_t outer_end = 0;

	vec_sort_by_key(&dso->entries);
	merge_aliases(dso);
	vec_for_each(entry, &dso->entries) {
		bool is_first = entry == dso->entries.at;
		bool is_inner = entry->addr < outer_end;

		entry->continues = is_inner || (!is_first && entry[-1].role == SYMBOL_PREFIX);
		if (is_inner && !entry->size)
			entry->size = outer_end - entry->addr;
		outer_end = MAX(outer_end, entry->addr + entry->size);
		if (entry != vec_last(&dso->entries))
			entry->max_size = MIN(entry->max_size, entry[1].addr - entry->addr);
		entry->size = entry->size ? MIN(entry->size, entry->max_size) : entry->max_size;
		/* What lies after a program's function may be another, whose name was stripped. */
		if (dso->kind == DSO_USER)
			entry->max_size = entry->size;
		if (hist_entry_is_thunk(entry))
			add_thunk(dso, entry);
	}
}

struct hist_entry *dso_find_entry(const struct dso *dso, uint64_t addr)
{
	struct hist_entry *entry = vec_floor(&dso->entries, addr);

	return entry && addr - entry->addr < entry->max_size ? entry : NULL;
}

bool dso_is_thunk(const struct dso *dso, uint64_t addr)
{
	if (!dso->thunks.len || addr < dso->thunks.at->addr || addr >= vec_last(&dso->thunks)->end)
		return false;
	return addr < vec_floor(&dso->thunks, addr)->end;
}

uint64_t dso_offset_address(const struct dso *dso, uint64_t offset)
{
	if (dso->kind != DSO_USER)
		return dso->base + offset;
	vec_for_each(segment, &dso->image.segments)
		if ((segment->flags & PF_X) && offset - segment->offset < segment->file_size)
			return segment->addr + (offset - segment->offset);
	return image_is_open(&dso->image) ? UINT64_MAX : offset;
}

const uint8_t *hist_entry_code(const struct hist_entry *entry)
{
	const struct image *image = &entry->dso->image;

	return image->machine == EM_X86_64 ? image_bytes(image, entry->addr, entry->size) : NULL;
}

size_t hist_entry_hot_length(const struct hist_entry *entry)
{
	return name_suffixes(entry->name).hot_length;
}
