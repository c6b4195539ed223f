// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Turns the code that ran into counts for source lines, by the rules of llvm-profgen. It starts
 * from the ranges and calls that were accepted for the edges, so it follows what the kernel
 * patches.
 */
#include "kprof/convert/steps.h"
#include "lib/dwarf/source.h"

/* Clang defines this in each object that has flow-sensitive discriminators. */
#define FLOW_SENSITIVE_SYMBOL "__llvm_fs_discriminator__"

struct symbolizer {
	struct autofdo_profile *profile;
	const struct object *binary;
	struct source *source;
	bool flow_sensitive;
	bool has_first_lines; /* some function said where it is declared */
	bool has_lines;
	frame_vec frames;
	struct func func;
	u64_vec changes; /* for each instruction, its count minus that of the one before */

	/* The last instruction's frames. The next one usually shares them. */
	VEC(struct inline_step {
		const char *name;
		uint64_t place;
		struct autofdo_function *function;
	}) path;
};

/*
 * An ordinary discriminator packs a base and a duplication factor. Each is a 1 bit for zero, or
 * else 7 or 14 bits. See DILocation::encodeDiscriminator() in LLVM.
 */
static uint32_t take_component(uint32_t *packed)
{
	uint32_t bits = *packed;

	*packed >>= bits & 1 ? 1 : bits & 0x40 ? 14 : 7;
	if (bits & 1)
		return 0;
	return (bits >> 1 & 0x1f) | (bits & 0x40 ? bits >> 2 & 0xfe0 : 0);
}

static uint64_t place_of(const struct symbolizer *symbolizer, const struct frame *frame)
{
	uint32_t packed = frame->discriminator;

	return autofdo_place(frame->line - frame->first_line,
			     symbolizer->flow_sensitive ? packed : take_component(&packed));
}

/* How many rounds of an unrolled or vectorised loop one run of an instruction stands for. */
static uint32_t duplication_of(const struct symbolizer *symbolizer, const struct frame *frame)
{
	uint32_t packed = frame->discriminator;

	take_component(&packed);
	return symbolizer->flow_sensitive ? 1 : take_component(&packed) ?: 1;
}

/* The DWARF of an optimised binary describes the new code, which lacks the jumps that were removed.
 */
static bool load_frames(struct symbolizer *symbolizer, uint64_t addr)
{
	const struct addr_map *map = &symbolizer->binary->map;
	const struct move_ref *ref = addr_map_find_old(map, addr);

	if (ref && ref->move->kind == MOVE_REMOVED)
		return false;
	source_frames(symbolizer->source, ref ? addr_map_to_new(map, addr) : addr,
		      &symbolizer->frames);
	vec_for_each(frame, &symbolizer->frames) {
		if (!frame->linkage_name || !*frame->linkage_name)
			return false;
		symbolizer->has_first_lines |= frame->first_line != 0;
	}
	if (symbolizer->frames.len)
		symbolizer->has_lines |= vec_last(&symbolizer->frames)->line != 0;
	return symbolizer->frames.len;
}

/* Adds @bytes to the total of each of the loaded frames, and returns the innermost. */
static struct autofdo_function *enter_frames(struct symbolizer *symbolizer, uint64_t bytes)
{
	struct autofdo_function *function = &symbolizer->profile->root;
	uint64_t place = 0;

	for (size_t i = 0; i < symbolizer->frames.len; i++) {
		const struct frame *frame = &symbolizer->frames.at[i];
		typeof(symbolizer->path) *path = &symbolizer->path;

		if (i >= path->len || path->at[i].name != frame->linkage_name ||
		    path->at[i].place != place) {
			function = autofdo_inlinee(symbolizer->profile, function, place,
						   frame->linkage_name);
			path->len = i;
			vec_push(path,
				 (struct inline_step){ frame->linkage_name, place, function });
		}
		function = path->at[i].function;
		function->total += bytes;
		place = place_of(symbolizer, frame);
	}
	return function;
}

/* Its instructions that never ran get a count too, which tells Clang that they are cold. */
static void add_function(struct symbolizer *symbolizer, const struct symbol *symbol,
			 const struct executed_code *executed)
{
	const insn_vec *insns = &symbolizer->func.insns;
	u64_vec *changes = &symbolizer->changes;
	uint64_t count = 0;

	func_load(&symbolizer->func, symbolizer->binary, symbol);
	for (changes->len = 0; changes->len <= insns->len;)
		vec_push(changes, 0);
	vec_for_range(run, &executed->runs, symbol->addr, symbol->addr + symbol->size) {
		changes->at[insn_covering(insns, run->addr) - insns->at] += run->count;
		changes->at[insn_covering(insns, run->last) - insns->at + 1] -= run->count;
	}
	vec_for_each(insn, insns) {
		count += changes->at[insn - insns->at];
		if (!load_frames(symbolizer, insn->addr))
			continue;

		struct autofdo_function *function = enter_frames(symbolizer, count * insn->len);
		const struct frame *frame = vec_last(&symbolizer->frames);

		vec_push(&function->counts,
			 (struct autofdo_count){ place_of(symbolizer, frame),
						 count * duplication_of(symbolizer, frame), NULL });
	}
}

static bool has_run(const struct executed_code *executed, const struct symbol *symbol)
{
	vec_for_range(run, &executed->runs, symbol->addr, symbol->addr + symbol->size)
		return true;
	return false;
}

static void add_functions(struct symbolizer *symbolizer, const struct executed_code *executed)
{
	const struct symtab *symtab = &symbolizer->binary->symtab;

	vec_for_each(symbol, &symtab->functions)
		if (has_run(executed, symbol))
			add_function(symbolizer, symbol, executed);
	/* A cold part that never ran still belongs to a function that did. */
	vec_for_each(symbol, &symtab->functions)
		if (function_is_fragment(symbol) && !has_run(executed, symbol) &&
		    load_frames(symbolizer, symbol->addr) &&
		    autofdo_find(symbolizer->profile, symbolizer->frames.at->linkage_name))
			add_function(symbolizer, symbol, executed);
}

/* Counts an entry of the function at @addr, and returns it; or NULL if it has no source. */
static struct autofdo_function *enter_callee(struct symbolizer *symbolizer, uint64_t addr,
					     uint64_t count)
{
	struct autofdo_profile *profile = symbolizer->profile;
	const struct symbol *import = object_import_at(symbolizer->binary, addr);

	/* The entries of a function that a module imports are counted where it is defined. */
	if (import)
		return autofdo_find(profile, import->name);
	if (!load_frames(symbolizer, addr))
		return NULL;

	struct autofdo_function *callee =
		autofdo_inlinee(profile, &profile->root, 0, symbolizer->frames.at->linkage_name);

	callee->head += count;
	return callee;
}

static void add_calls(struct symbolizer *symbolizer, const edge_vec *calls)
{
	vec_for_each(call, calls) {
		const struct autofdo_function *callee =
			enter_callee(symbolizer, call->to, call->count);

		if (!callee || !location_is_code(call->from) ||
		    !load_frames(symbolizer, call->from))
			continue;

		struct autofdo_function *caller = enter_frames(symbolizer, 0);
		uint64_t place = place_of(symbolizer, vec_last(&symbolizer->frames));

		vec_push(&caller->counts, (struct autofdo_count){ place, call->count, callee });
	}
}

static struct error *lacks(const struct object *binary, const char *what)
{
	return error_remedy(
		error_refused("%s: has no %s, which an AutoFDO profile needs", binary->image.path,
			      what),
		binary->is_kernel ?
			"build the kernel with Clang and CONFIG_AUTOFDO_CLANG=y, without CONFIG_DEBUG_INFO_SPLIT, "
			"record that kernel, and give the file as it was before stripping" :
			"build it with `clang -gmlt -fdebug-info-for-profiling`, and do not strip it");
}

static const struct image *dwarf_image(const struct convert_binary *binary)
{
	return image_has_dwarf(&binary->object.image) ? &binary->object.image : &binary->debug;
}

struct error *autofdo_require_dwarf(const struct convert_binary *binary)
{
	return image_has_dwarf(dwarf_image(binary)) ? NULL :
						      lacks(&binary->object, "debug information");
}

static void symbolizer_deinit(struct symbolizer *symbolizer)
{
	source_close(symbolizer->source);
	vec_free(&symbolizer->frames);
	vec_free(&symbolizer->changes);
	vec_free(&symbolizer->path);
	func_deinit(&symbolizer->func);
}

struct error *autofdo_add(struct autofdo_profile *profile, struct convert_binary *binary)
{
	struct executed_code *executed = &binary->executed;
	CLEANUP(symbolizer_deinit)
	struct symbolizer symbolizer = {
		profile, &binary->object,
		.flow_sensitive = image_symbol(&binary->object.image, FLOW_SENSITIVE_SYMBOL) != NULL
	};

	TRY(autofdo_require_dwarf(binary));
	TRY(source_open(&symbolizer.source, dwarf_image(binary), &binary->object.image));
	profile->flow_sensitive |= symbolizer.flow_sensitive;
	vec_sort_by_key(&executed->runs);
	add_functions(&symbolizer, executed);
	if (!symbolizer.has_first_lines)
		return lacks(&binary->object, "lines for the declarations of its functions");
	if (!symbolizer.has_lines)
		return lacks(&binary->object, "readable line table");
	add_calls(&symbolizer, &executed->calls);
	return NULL;
}
