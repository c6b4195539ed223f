// SPDX-License-Identifier: GPL-2.0-or-later
/* Shows that a function is ordinary compiled code. Assembly may rely on any distance within it. */
#include "arch/x86/thunks.h"
#include "kprof/safety/safety.h"

/* How many functions to look past for a static one that names the source file. */
#define NEIGHBOURHOOD 512

/* Before the link, these sections stand for the ranges below, and for the code outside .text. */
static bool is_protected_section(const struct section *section)
{
	static const char *const prefixes[] = {
		".altinstr",  ".discard", ".entry.",	   ".exit.",  ".head.",
		".irqentry.", ".mem",	  ".static_call.", ".text..", ".text.__x86",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(section->name, prefixes[i]))
			return true;
	return section->flags & SHF_WRITE;
}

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

	if (is_protected_section(&kernel->image.sections.at[function->section]))
		return true;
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

/*
 * With CONFIG_CALL_PADDING the compiler lists the prefix of each function, also of those that
 * ftrace leaves out. Assembly gets its prefix from a macro, and is not listed. The final link drops
 * the list.
 */
void padded_functions_find(struct safety *safety)
{
	const struct object *kernel = safety->kernel;
	const struct symtab *symtab = &kernel->symtab;

	vec_for_each(section, &kernel->image.sections) {
		if (strcmp(section->name, "__patchable_function_entries") != 0)
			continue;
		vec_for_range(reloc, &kernel->relocs, section->addr,
			      section->addr + section->size) {
			vec_for_range(function, &symtab->functions, reloc->value,
				      reloc->value + safety->prefixes.size + 1) {
				if (function->type == STT_FUNC && !function_is_prefix(function)) {
					vec_push(&safety->padded_functions, function->addr);
					break;
				}
			}
		}
	}
	vec_sort_by_key(&safety->padded_functions);
}

/* As -ffunction-sections and LTO name it. */
static bool has_own_section(const struct object *kernel, const struct symbol *function)
{
	const char *name = kernel->image.sections.at[function->section].name;

	return starts_with(name, ".text.") && !strcmp(name + strlen(".text."), function->name);
}

/*
 * The order of the files starts anew in each section. objtool adds the prefix symbols after all the
 * others, so they seem to be from the last file.
 */
static const struct symbol *nearest_static(const struct symtab *symtab, size_t index, int direction)
{
	const struct symbol *start = &symtab->functions.at[index];

	for (int i = 0; i < NEIGHBOURHOOD && index < symtab->functions.len;
	     i++, index += direction) {
		const struct symbol *function = &symtab->functions.at[index];

		if (function->section != start->section)
			break;
		if (function->file && !function_is_prefix(function))
			return &symtab->image->symbols.at[function->index];
	}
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
	/* In a linked kernel, only a marker shows where one of the objects' sections ended. */
	vec_for_range(ref, &kernel->symtab.by_addr, before->addr + 1, after->addr + 1)
		if (symbol_is_marker(ref->symbol))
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
	    !(has_ftrace_site(kernel, function) ||
	      vec_find(&safety->padded_functions, function->addr) ||
	      has_own_section(kernel, function) || among_c_files(safety, function) ||
	      described_as_c(safety, function)))
		return SKIP_ASSEMBLY;
	return SKIP_NONE;
}

/*
 * Assembly may be copied together with its neighbours, as machine_kexec() in
 * arch/x86/kernel/machine_kexec_64.c copies relocate_kernel. The first piece of such code has its
 * address taken, and the others are local. A library routine is global, and is only ever called.
 */
bool assembly_stands_alone(const struct safety *safety, const struct symbol *function)
{
	const struct object *kernel = safety->kernel;
	bool is_called = false;

	if (function->bind == STB_LOCAL || thunk_named(function->name) != THUNK_NONE)
		return false;
	vec_for_each(reloc, &kernel->relocs) {
		if (reloc->value + (reloc_is_relative(reloc) ? 4 : 0) != function->addr ||
		    !image_is_code(&kernel->image, reloc->addr))
			continue;
		if (reloc->type != R_X86_64_PLT32)
			return false;
		is_called = true;
	}
	return is_called;
}
