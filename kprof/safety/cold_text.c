// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/safety/cold_text.h"

/* The kernel's KSYM_NAME_LEN was 128 up to Linux 6.0. */
#define LONGEST_NAME 110

static bool overlap(struct span a, struct span b)
{
	return a.addr < b.end && b.addr < a.end;
}

/* noinstr, sched, lock, kprobes, cpuidle and the rest all go by one pattern. */
static void find_watched(struct reserve *reserve)
{
	static const char suffix[] = "_text_start";
	const struct image *image = &reserve->kernel->image;

	vec_for_each(symbol, &image->symbols) {
		if (!starts_with(symbol->name, "__") || !ends_with(symbol->name, suffix))
			continue;

		int stem = (int)(strlen(symbol->name) - strlen(suffix));
		AUTO_FREE char *end = xasprintf("%.*s_text_end", stem, symbol->name);

		vec_push(&reserve->watched,
			 (struct span){ symbol->addr, image_address(image, end) });
	}
}

void reserve_init(struct reserve *reserve, const struct kernel *kernel)
{
	const struct image *image = &kernel->image;
	struct span text = { image_address(image, RESERVE_START),
			     image_address(image, RESERVE_END) };

	*reserve = (struct reserve){ .kernel = kernel,
				     .livepatch = image_symbol(image, "klp_enable_patch") };
	if (text.addr >= text.end || text.addr < image_address(image, "_stext") ||
	    text.end > image_address(image, "_etext") ||
	    !range_fits(text.addr - kernel->text->addr, text.end - text.addr, kernel->text->size))
		return;
	find_watched(reserve);
	vec_for_each(range, &reserve->watched)
		if (overlap(*range, text))
			return;
	reserve->text = text;
}

void reserve_deinit(struct reserve *reserve)
{
	vec_free(&reserve->watched);
}

/* The name goes into assembler source. */
static bool has_plain_name(const struct function *function)
{
	const char *name = function->symbol->name;
	size_t length =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.0123456789");

	return !name[length] && length <= LONGEST_NAME && !strchr(".0123456789", name[0]);
}

bool reserve_admits(const struct reserve *reserve, const struct function *function)
{
	struct span own = { function->addr, function->addr + function->size };

	if (reserve->livepatch || own.end > reserve->text.addr || !has_plain_name(function) ||
	    kernel_site(reserve->kernel, TABLE_KPROBE_BLACKLIST, function->addr))
		return false;
	vec_for_each(range, &reserve->watched)
		if (overlap(*range, own))
			return false;

	/* Some compilers name their own parts like this. */
	AUTO_FREE char *name = reserve_symbol_name(function);
	uint64_t namesake = image_address(&reserve->kernel->image, name);

	return !namesake || span_holds(reserve->text, namesake);
}

char *reserve_symbol_name(const struct function *function)
{
	char *name = xasprintf("%s.cold.%" PRIu32, function->symbol->name, function->number);

	/* Linux 6.1 cuts a name there, and would then find two functions where a kprobe needs one.
	 */
	for (char *suffix = name; (suffix = strstr(suffix, ".llvm."));)
		suffix[strlen(".llvm")] = '_';
	return name;
}

struct span reserve_slot(const struct reserve *reserve, const struct function *function)
{
	const struct kernel *kernel = reserve->kernel;
	AUTO_FREE char *name = reserve_symbol_name(function);
	const struct symbol *symbol = image_symbol(&kernel->image, name);

	if (!symbol || !span_holds(reserve->text, symbol->addr) ||
	    symbol->size > reserve->text.end - symbol->addr)
		return (struct span){ 0 };

	const struct function *owner = vec_find(&kernel->functions.list, symbol->addr);
	const uint8_t *bytes = image_bytes(&kernel->image, symbol->addr, symbol->size);
	struct span slot = { symbol->addr, symbol->addr + symbol->size };

	if (!owner || owner->symbol != symbol || owner->has_inner_symbol || !bytes)
		return (struct span){ 0 };
	for (size_t i = 0; i < symbol->size; i++)
		if (bytes[i] != OPCODE_INT3)
			return (struct span){ 0 };
	return slot;
}
