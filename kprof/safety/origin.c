// SPDX-License-Identifier: GPL-2.0-or-later
/* Where a function comes from and where it ends. */
#include "kprof/safety/safety.h"

/* How many functions to look past for a static one that names the source file. */
#define NEIGHBOURHOOD 512

uint64_t padding_end(const struct kernel *kernel, uint64_t addr, uint64_t limit)
{
	const uint8_t *bytes =
		addr < limit ? image_bytes(&kernel->image, addr, limit - addr) : NULL;
	struct insn insn;

	for (; bytes && addr < limit; addr += insn.len, bytes += insn.len)
		if (!insn_decode(bytes, limit - addr, addr, &insn) ||
		    (insn.kind != INSN_NOP && insn.kind != INSN_INT3))
			break;
	return addr;
}

uint64_t room_end(const struct kernel *kernel, const struct function *function)
{
	const struct functions *functions = &kernel->functions;
	uint64_t end = function->addr + function->size, limit = function->addr + function->max_size;
	size_t next = vec_lower_bound(&functions->symbols, end);

	if (next < functions->symbols.len)
		limit = MIN(limit, functions->symbols.at[next].addr);

	uint64_t room = padding_end(kernel, end, limit);
	const struct function *neighbour = vec_find(&functions->list, room);

	if (neighbour && function_is_prefix(neighbour) &&
	    neighbour->max_size >= functions->prefix_size)
		return room;
	return padding_end(kernel, end, functions_prefix_start(functions, room, end));
}

static bool is_protected(const struct kernel *kernel, const struct function *function)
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
	vec_for_range(placed, &kernel->functions.symbols, function->addr, function->addr + 1) {
		const char *name = placed->symbol->name;

		if (starts_with(name, "__SCT__") || starts_with(name, "__x86_indirect_") ||
		    ends_with(name, "_return_thunk"))
			return true;
	}
	return function->addr - kernel->text->addr >= kernel->text->size ||
	       function_is_prefix(function);
}

bool has_ftrace_site(const struct kernel *kernel, const struct function *function)
{
	return kernel_site(kernel, TABLE_FTRACE_SITES, function->addr) ||
	       (function->size > 4 && kernel_site(kernel, TABLE_FTRACE_SITES, function->addr + 4));
}

/* objtool adds the prefix symbols after all the others, so they seem to be from the last file. */
static const struct symbol *nearest_static(const struct functions *functions, size_t index,
					   int direction)
{
	for (int i = 0; i < NEIGHBOURHOOD && index < functions->list.len; i++, index += direction)
		if (functions->list.at[index].symbol->file &&
		    !function_is_prefix(&functions->list.at[index]))
			return functions->list.at[index].symbol;
	return NULL;
}

/*
 * A global symbol names no file. But objects are in the same order in the code and in the symbol
 * table, so a function comes from one of the files between those of the static functions around it.
 */
static bool among_c_files(const struct kernel *kernel, const struct function *function)
{
	size_t index = (size_t)(function - kernel->functions.list.at);
	const struct symbol *before = nearest_static(&kernel->functions, index, -1);
	const struct symbol *after = nearest_static(&kernel->functions, index, 1);

	if (!kernel->marks_assembly || !before || !after || !ends_with(before->file, ".c"))
		return false;
	for (const struct symbol *symbol = MIN(before, after); symbol < MAX(before, after);
	     symbol++)
		if (symbol->type == STT_FILE && (before > after || !ends_with(symbol->name, ".c")))
			return false;
	return true;
}

/* An assembler describes functions too, but as from a .S file; asm() at file scope gets nothing. */
static bool described_as_c(const struct kernel *kernel, const struct function *function)
{
	struct lazy_source *debug = kernel->debug;
	AUTO_VEC frame_vec frames = { 0 };

	if (!debug->tried && image_has_dwarf(&kernel->image))
		error_free(source_open(&debug->source, &kernel->image, &kernel->image));
	debug->tried = true;
	if (debug->source)
		source_frames(debug->source, function->addr, &frames);
	return frames.len && frames.at->function && frames.at->file &&
	       ends_with(frames.at->file, ".c");
}

enum reason origin_obstacle(const struct kernel *kernel, const struct function *function)
{
	if (is_protected(kernel, function))
		return REASON_PROTECTED;
	if (function->symbol->type != STT_FUNC || !function->sized ||
	    !(has_ftrace_site(kernel, function) || among_c_files(kernel, function) ||
	      described_as_c(kernel, function)))
		return REASON_ASSEMBLY;
	return REASON_NONE;
}
