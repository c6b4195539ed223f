// SPDX-License-Identifier: GPL-2.0-or-later
/* Shows that a function is ordinary compiled code. Assembly may rely on any distance within it. */
#include "arch/x86/thunks.h"
#include "kprof/safety/safety.h"

/* How many functions to look past for a static one that names the source file. */
#define NEIGHBOURHOOD 512

/*
 * The kernel tests addresses against exact places in this code, or overwrites it whole. See
 * ip_within_syscall_gap() in arch/x86/include/asm/ptrace.h, __static_call_transform() in
 * arch/x86/kernel/static_call.c and patch_retpoline() in arch/x86/kernel/alternative.c.
 */
static bool is_protected(const struct object *kernel, const struct symbol *function)
{
	static const char *const ranges[][2] = {
		{ "__entry_text_start", "__entry_text_end" },
		{ "__irqentry_text_start", "__irqentry_text_end" },
		{ "__static_call_text_start", "__static_call_text_end" },
		{ "__indirect_thunk_start", "__indirect_thunk_end" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		uint64_t start = image_address(&kernel->image, ranges[i][0]);

		if (start && function->addr >= start &&
		    function->addr < image_address(&kernel->image, ranges[i][1]))
			return true;
	}
	vec_for_range(ref, &kernel->symtab.by_addr, function->addr, function->addr + 1) {
		enum thunk_kind thunk = thunk_named(ref->symbol->name);

		if (thunk != THUNK_NONE && thunk != THUNK_FENTRY)
			return true;
	}
	return !range_holds(kernel->core_text, function->addr) || function_is_prefix(function);
}

bool has_ftrace_site(const struct object *kernel, const struct symbol *function)
{
	return object_site(kernel, TABLE_FTRACE_SITES, function->addr) ||
	       (function->size > 4 && object_site(kernel, TABLE_FTRACE_SITES, function->addr + 4));
}

/* objtool adds the prefix symbols after all the others, so they seem to be from the last file. */
static const struct symbol *nearest_static(const struct symtab *symtab, size_t index, int direction)
{
	for (int i = 0; i < NEIGHBOURHOOD && index < symtab->functions.len; i++, index += direction)
		if (symtab->functions.at[index].file &&
		    !function_is_prefix(&symtab->functions.at[index]))
			return &symtab->image->symbols.at[symtab->functions.at[index].index];
	return NULL;
}

/*
 * A global symbol names no file. But objects are in the same order in the code and in the symbol
 * table, so a function comes from one of the files between those of the static functions around it.
 */
static bool among_c_files(const struct safety *safety, const struct symbol *function)
{
	const struct object *kernel = safety->kernel;
	size_t index = (size_t)(function - kernel->symtab.functions.at);
	const struct symbol *before = nearest_static(&kernel->symtab, index, -1);
	const struct symbol *after = nearest_static(&kernel->symtab, index, 1);

	if (!safety->marks_assembly || !before || !after || !ends_with(before->file, ".c"))
		return false;
	for (const struct symbol *symbol = MIN(before, after); symbol < MAX(before, after);
	     symbol++)
		if (symbol->type == STT_FILE && (before > after || !ends_with(symbol->name, ".c")))
			return false;
	return true;
}

/* Assembly from a .S file has DWARF too, but it names that file. A top-level asm() has none. */
static bool described_as_c(const struct safety *safety, const struct symbol *function)
{
	const struct object *kernel = safety->kernel;
	struct lazy_source *debug = safety->debug;
	AUTO_VEC frame_vec frames = { 0 };

	if (!debug->tried && image_has_dwarf(&kernel->image))
		error_free(source_open(&debug->source, &kernel->image, &kernel->image));
	debug->tried = true;
	if (debug->source)
		source_frames(debug->source, function->addr, &frames);
	return frames.len && frames.at->function && frames.at->file &&
	       ends_with(frames.at->file, ".c");
}

enum skip_reason origin_skip_reason(const struct safety *safety, const struct symbol *function)
{
	const struct object *kernel = safety->kernel;

	if (is_protected(kernel, function))
		return SKIP_PROTECTED;
	if (function->type != STT_FUNC || !function->sized ||
	    !(has_ftrace_site(kernel, function) || among_c_files(safety, function) ||
	      described_as_c(safety, function)))
		return SKIP_ASSEMBLY;
	return SKIP_NONE;
}
