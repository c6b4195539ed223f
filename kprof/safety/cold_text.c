// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/safety/cold_text.h"

/* read_symbol() in scripts/kallsyms.c dropped names of 128 bytes or more up to Linux 6.0. */
#define LONGEST_NAME 110

/*
 * The kernel tests addresses against ranges named __NAME_text_start and _end, as
 * in_sched_functions() in kernel/sched/core.c does. A cold part would fall outside them.
 */
static void find_watched(struct cold_text *cold_text)
{
	static const char suffix[] = "_text_start";
	const struct image *image = &cold_text->kernel->image;

	vec_for_each(symbol, &image->symbols) {
		if (!starts_with(symbol->name, "__") || !ends_with(symbol->name, suffix))
			continue;

		int length = (int)(strlen(symbol->name) - strlen(suffix));
		AUTO_FREE char *end = xasprintf("%.*s_text_end", length, symbol->name);

		vec_push(&cold_text->watched,
			 (struct range){ symbol->addr, image_address(image, end) });
	}
}

void cold_text_init(struct cold_text *cold_text, const struct object *kernel)
{
	const struct image *image = &kernel->image;
	struct range text = { image_address(image, COLD_TEXT_START),
			      image_address(image, COLD_TEXT_END) };

	*cold_text = (struct cold_text){ .kernel = kernel,
					 .livepatch = image_symbol(image, "klp_enable_patch") };
	if (text.addr >= text.end || text.addr < image_address(image, "_stext") ||
	    text.end > image_address(image, "_etext") || text.addr < kernel->core_text.addr ||
	    text.end > kernel->core_text.end)
		return;
	find_watched(cold_text);
	vec_for_each(range, &cold_text->watched)
		if (ranges_overlap(*range, text))
			return;
	cold_text->text = text;
}

void cold_text_deinit(struct cold_text *cold_text)
{
	vec_free(&cold_text->watched);
}

/* The name goes into assembler source. */
static bool has_plain_name(const struct symbol *function)
{
	const char *name = function->name;
	size_t length =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.0123456789");

	return !name[length] && length <= LONGEST_NAME && !strchr(".0123456789", name[0]);
}

/*
 * klp_check_stack_func() in kernel/livepatch/transition.c and kprobe_add_ksym_blacklist() in
 * kernel/kprobes.c both take a function to be one range.
 */
bool cold_text_admits(const struct cold_text *cold_text, const struct symbol *function)
{
	struct range own = symbol_range(function);

	if (cold_text->livepatch || own.end > cold_text->text.addr || !has_plain_name(function) ||
	    object_site(cold_text->kernel, TABLE_KPROBE_BLACKLIST, function->addr))
		return false;
	vec_for_each(range, &cold_text->watched)
		if (ranges_overlap(*range, own))
			return false;

	/* Some compilers give their own parts such a name. */
	AUTO_FREE char *name = cold_part_name(function);
	uint64_t same_name = image_address(&cold_text->kernel->image, name);

	return !same_name || range_holds(cold_text->text, same_name);
}

char *cold_part_name(const struct symbol *function)
{
	char *name = xasprintf("%s.cold.%" PRIu32, function->name, function->number);

	/*
	 * cleanup_symbol_name() in kernel/kallsyms.c cuts a name at ".llvm." in Linux 6.1. The part
	 * would then have the name of its function, and a kprobe on that name would be ambiguous.
	 */
	for (char *suffix = name; (suffix = strstr(suffix, ".llvm."));)
		suffix[strlen(".llvm")] = '_';
	return name;
}

struct range cold_text_slot(const struct cold_text *cold_text, const struct symbol *function)
{
	const struct object *kernel = cold_text->kernel;
	AUTO_FREE char *name = cold_part_name(function);
	const struct symbol *symbol = image_symbol(&kernel->image, name);

	if (!symbol || !range_holds(cold_text->text, symbol->addr) ||
	    symbol->size > cold_text->text.end - symbol->addr)
		return (struct range){ 0 };

	const struct symbol *owner = vec_find(&kernel->symtab.functions, symbol->addr);
	const uint8_t *bytes = image_bytes(&kernel->image, symbol->addr, symbol->size);
	struct range slot = { symbol->addr, symbol->addr + symbol->size };

	if (!owner || owner->index != symbol->index || owner->has_inner_symbol || !bytes)
		return (struct range){ 0 };
	for (size_t i = 0; i < symbol->size; i++)
		if (bytes[i] != OPCODE_INT3)
			return (struct range){ 0 };
	return slot;
}
