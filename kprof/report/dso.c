// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/dso.h"

#include "arch/x86/entry.h"
#include "arch/x86/plt.h"
#include "arch/x86/thunks.h"
#include "lib/elf/suffix.h"

#define HUGE_PAGE_MASK (((uint64_t)2 << 20) - 1)

struct dso *dso_create(enum dso_kind kind, const char *name, const char *recorded)
{
	struct dso *dso = xcalloc(1, sizeof(*dso));

	dso->kind = kind;
	dso->name = xstrdup(name);
	dso->recorded = recorded ? xstrdup(recorded) : NULL;
	return dso;
}

void dso_unload(struct dso *dso)
{
	object_close(&dso->object);
	texts_free(&dso->plt_names);
	vec_free(&dso->entries);
	vec_free(&dso->thunks);
	dso->symbols = NULL;
}

void dso_destroy(struct dso *dso)
{
	if (!dso)
		return;
	source_close(dso->source);
	vec_free(&dso->variables);
	dso_unload(dso);
	image_close(&dso->debug);
	image_close(&dso->mini_debug);
	free(dso->name);
	free(dso->recorded);
	free(dso);
}

const char *dso_kind_name(enum dso_kind kind)
{
	static const char *const names[] = { "kernel",	   "module", "bpf",
					     "trampoline", "user",   "unknown" };

	return names[kind];
}

static enum symbol_role role_of(const struct dso *dso, const struct symbol *symbol)
{
	if (function_is_prefix(symbol))
		return SYMBOL_PREFIX;

	const char *name = symbol->name;
	enum thunk_kind thunk = thunk_named(name);

	if (thunk == THUNK_RETPOLINE)
		return SYMBOL_RETPOLINE;
	/* srso_return_thunk in arch/x86/lib/retpoline.S calls srso_safe_ret, which has the ret. */
	if (thunk == THUNK_RETURN || (starts_with(name, "srso_") && ends_with(name, "_safe_ret")))
		return SYMBOL_RETURN_THUNK;
	if (thunk == THUNK_STATIC_CALL || ends_with(name, "@plt"))
		return SYMBOL_STUB;
	return dso->kind == DSO_KERNEL && entry_named(name) != ENTRY_NONE ? SYMBOL_HANDLER :
									    SYMBOL_PLAIN;
}

static void add_thunk(struct dso *dso, const struct symbol *symbol)
{
	if (!dso->thunks.len || vec_last(&dso->thunks)->end != symbol->addr)
		vec_push(&dso->thunks, (struct range){ .addr = symbol->addr });
	vec_last(&dso->thunks)->end = symbol->addr + symbol->max_size;
}

void dso_create_entries(struct dso *dso)
{
	struct symtab *symtab = &dso->object.symtab;

	/* In a program, the gap after a function may be another one whose symbol was stripped. */
	symtab_index_perf(symtab, dso->kind != DSO_USER);
	vec_reserve(&dso->entries, symtab->perf_functions.len);
	vec_for_each(symbol, &symtab->perf_functions)
		vec_push(&dso->entries,
			 (struct hist_entry){ symbol, dso, .role = role_of(dso, symbol) });
	vec_for_each(alias, &symtab->perf_aliases) {
		struct hist_entry *entry = dso_find_entry(dso, alias->addr);
		enum symbol_role role = role_of(dso, alias);

		if (entry)
			entry->role = MAX(entry->role, role);
	}
	vec_for_each(entry, &dso->entries)
		if (hist_entry_is_thunk(entry))
			add_thunk(dso, entry->symbol);
}

static void add_plt_stubs(struct dso *dso)
{
	AUTO_VEC plt_stub_vec stubs = { 0 };
	struct symtab *symtab = &dso->object.symtab;
	const struct section *plt = image_section(&dso->object.image, ".plt");

	/* The code before the first stub calls the dynamic linker. It gets the section's name. */
	if (plt && section_is_executable(plt) && plt->size)
		symtab_add_perf(symtab,
				(struct symbol){ plt->addr, .name = plt->name, .bind = STB_WEAK },
				plt->addr + plt->size);
	plt_find_stubs(&stubs, &dso->object.image);
	vec_for_each(stub, &stubs) {
		char *name = stub->import ? xasprintf("%s@plt", stub->import) :
					    xasprintf("*ABS*+0x%" PRIx64 "@plt", stub->resolver);
		struct symbol symbol = { stub->addr, stub->size, name, .type = STT_FUNC,
					 .bind = STB_GLOBAL };

		vec_push(&dso->plt_names, name);
		symtab_add_perf(symtab, symbol, stub->addr + stub->size);
	}
}

void dso_load_symbols(struct dso *dso)
{
	const struct image *image = &dso->object.image;
	uint64_t first = UINT64_MAX;

	/* A debug file has the addresses of the code but not its bytes, and that is enough here. */
	vec_for_each(section, &image->sections) {
		if (section_is_executable(section) && section->size) {
			first = MIN(first, section->addr);
			dso->end = MAX(dso->end, section->addr + section->size);
		}
	}
	/* With an aligned base, offsets fall into the same cache lines and pages as addresses. */
	dso->base = dso->end ? first & ~HUGE_PAGE_MASK : 0;
	symtab_add_perf_image(&dso->object.symtab, image);
	if (dso->kind == DSO_USER)
		add_plt_stubs(dso);
	dso_create_entries(dso);
}

struct hist_entry *dso_find_entry(const struct dso *dso, uint64_t addr)
{
	const struct symtab *symtab = &dso->object.symtab;
	const struct symbol *symbol = perf_function_at(symtab, addr);

	return symbol ? &dso->entries.at[symbol - symtab->perf_functions.at] : NULL;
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
	vec_for_each(segment, &dso->object.image.segments)
		if ((segment->flags & PF_X) && offset - segment->offset < segment->file_size)
			return segment->addr + (offset - segment->offset);
	return image_is_open(&dso->object.image) ? UINT64_MAX : offset;
}

bool hist_entry_has_code(const struct hist_entry *entry)
{
	const struct object *object = &entry->dso->object;

	return object->image.machine == EM_X86_64 &&
	       object_code(object, entry->symbol->addr, entry->symbol->size);
}

size_t hist_entry_hot_length(const struct hist_entry *entry)
{
	return name_suffixes(entry->symbol->name).hot_length;
}

void dso_reload_symbols(struct dso *dso)
{
	dso->object.symtab.perf_functions.len = dso->object.symtab.perf_aliases.len = 0;
	dso->entries.len = dso->thunks.len = 0;
	dso_load_symbols(dso);
}
