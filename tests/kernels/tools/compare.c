// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/kernels/tools/compare.h"

#include "kprof/safety/safety.h"
#include "lib/base/cursor.h"
#include "lib/base/text.h"
#include "tests/kernels/tools/tool.h"

#define THUNK_SIZE 32
#define HALF_LINE 0x20
#define MAX_JUMPS 16
#define KCFI_HASH_SIZE 5
#define KCFI_MOV_SIZE 6
#define JUMP_SIZE 5

/* Frees @expected and @found. */
static void add_difference(struct text_comparison *c, uint64_t old_addr, char *expected,
			   char *found)
{
	AUTO_FREE char *location = symtab_describe(&c->old.kernel.symtab, old_addr);

	findings_error(&c->differences, "site", old_addr, "%s: expected %s, found %s", location,
		       expected, found);
	free(expected);
	free(found);
}

/* Whether two 32-bit fields name the same thing, each with the slide of its boot or with none. */
static bool same_field(const struct text_comparison *c, const uint8_t *old, const uint8_t *new)
{
	uint64_t was = (int64_t)(int32_t)(load_u32(old) - c->old.slide);
	uint64_t is = (int64_t)(int32_t)(load_u32(new) - c->new.slide);

	/* The offset of a per-CPU variable has no slide. */
	return was == addr_map_to_old(&c->map, is) ||
	       load_u32(old) == addr_map_to_old(&c->map, load_u32(new)) ||
	       load_u32(old) + (uint32_t)c->old.slide == load_u32(new) + (uint32_t)c->new.slide;
}

/* Whether the bytes are equal, apart from such fields. */
static bool same_bytes(const struct text_comparison *c, const uint8_t *old, const uint8_t *new,
		       size_t size)
{
	for (size_t at = 0; at < size; at++) {
		if (old[at] == new[at])
			continue;

		size_t field = at - MIN(at, 3);

		while (field <= at && field + 4 <= size && !same_field(c, old + field, new + field))
			field++;
		if (field > at || field + 4 > size)
			return false;
		at = field + 3;
	}
	return true;
}

/* Whether the boot has done nothing to the bytes but slide their relocated fields. */
static bool is_only_slid(const struct guest *guest, uint64_t addr, size_t size)
{
	const uint8_t *linked = in_file(guest, addr), *booted = in_memory(guest, addr);

	for (size_t at = 0; at < size; at++) {
		const struct reloc *reloc = vec_floor(&guest->kernel.relocs, addr + at);

		if (linked[at] == booted[at])
			continue;
		if (!reloc || addr + at - reloc->addr >= 4)
			return false;

		uint32_t change = load_u32(in_memory(guest, reloc->addr)) -
				  load_u32(in_file(guest, reloc->addr));

		if (change != (uint32_t)guest->slide && change != -(uint32_t)guest->slide)
			return false;
	}
	return true;
}

static const struct code_pair *range_at(const struct text_comparison *c, uint64_t addr)
{
	const struct code_pair *range = vec_floor(&c->ranges, addr);

	return range && addr - range->addr < range->length ? range : NULL;
}

/* The old address of the code that the new @addr leads to. */
static uint64_t old_address(const struct text_comparison *c, uint64_t addr)
{
	const struct code_pair *range = range_at(c, addr);
	struct insn jump;

	for (int i = 0; range && range->kind == MOVE_ADDED; i++, range = range_at(c, addr)) {
		if (i == MAX_JUMPS || !decode_memory(&c->new, addr, &jump))
			return 0;
		addr = jump.target;
	}
	return range ? range->old_addr + (addr - range->addr) : addr_map_to_old(&c->map, addr);
}

/* Follows the plain jumps within a rewritten function, which another order may not need. */
static uint64_t follow_jumps(const struct text_comparison *c, uint64_t addr)
{
	const struct moved_func *function = addr_map_func(&c->map, addr);
	struct insn insn;

	for (int i = 0; function && i < MAX_JUMPS; i++) {
		if (!decode_file(&c->old, addr, &insn) || insn.kind != INSN_JUMP ||
		    object_site(&c->old.kernel, TABLE_STATIC_KEYS, addr) ||
		    addr_map_func(&c->map, insn.target) != function)
			break;
		addr = insn.target;
	}
	return addr;
}

static bool same_target(const struct text_comparison *c, uint64_t old, uint64_t new)
{
	/* Code outside the image, such as ftrace's trampoline, has another address in each boot. */
	if (!image_is_code(&c->old.kernel.image, old))
		return !image_is_code(&c->new.kernel.image, new);
	return follow_jumps(c, old) == follow_jumps(c, old_address(c, new));
}

/*
 * A runtime constant differs from boot to boot, but runtime_const_fixup() in
 * arch/x86/include/asm/runtime-const.h writes the same value to all of its sites.
 */
static bool has_constant(const struct guest *guest, const struct insn *insn, uint64_t first_site)
{
	size_t size = insn->len - insn->imm_at;

	return guest_holds(guest, first_site) &&
	       memcmp(insn->bytes + insn->imm_at, in_memory(guest, first_site), size) == 0;
}

static bool is_as_linked(const struct guest *guest, uint64_t addr, size_t size)
{
	return memcmp(in_memory(guest, addr), in_file(guest, addr), size) == 0;
}

static bool same_constant(const struct text_comparison *c, const struct table *table,
			  const struct insn *old, const struct insn *new)
{
	uint64_t first = 0;

	for (size_t i = 0; i < table->count && !guest_holds(&c->old, first); i++)
		first = table_get(table, i, FIELD_SITE);
	return memcmp(old->bytes, new->bytes, old->imm_at) == 0 &&
	       is_as_linked(&c->old, old->addr, old->len) ==
		       is_as_linked(&c->new, new->addr, new->len) &&
	       has_constant(&c->old, old, first) &&
	       has_constant(&c->new, new, new_address(&c->map, first));
}

static bool same_insn(const struct text_comparison *c, const struct insn *old,
		      const struct insn *new)
{
	if (old->kind != new->kind)
		return false;
	if (insn_is_direct_branch(old))
		return old->condition == new->condition &&same_target(c, old->target, new->target);
	if (old->len != new->len)
		return old->kind == INSN_NOP &&
		       object_site(&c->old.kernel, TABLE_STATIC_KEYS, old->addr);

	const struct site *constant =
		object_site(&c->old.kernel, TABLE_RUNTIME_CONSTANTS, old->addr + old->imm_at);

	if (constant && old->imm_at < old->len)
		return same_constant(c, site_table(&c->old.kernel, constant), old, new);
	if (!old->rip_relative)
		return same_bytes(c, old->bytes, new->bytes, old->len);
	/* _THIS_IP_ moves with the code. Before Linux 6.15, a per-CPU variable does not slide. */
	return (old->target == addr_map_to_old(&c->map, new->target) ||
		(old->target == insn_end(old) && new->target == insn_end(new)) ||
		old->target + c->old.slide ==
			addr_map_to_old(&c->map, new->target + c->new.slide)) &&
	       memcmp(old->bytes, new->bytes, old->disp_at) == 0 &&
	       same_bytes(c, old->bytes + old->imm_at, new->bytes + old->imm_at,
			  old->len - old->imm_at);
}

bool window_at(const struct text_comparison *c, uint64_t addr, struct patch_window *window)
{
	const struct object *kernel = &c->old.kernel;
	bool retpoline = object_site(kernel, TABLE_RETPOLINE_SITES, addr);
	struct insn insn;

	if (!(retpoline || object_site(kernel, TABLE_RETURN_SITES, addr) ||
	      object_site(kernel, TABLE_STATIC_CALLS, addr)) ||
	    !decode_file(&c->old, addr, &insn))
		return false;
	*window = (struct patch_window){ addr, insn.len, -1 };
	if (retpoline)
		window->reg = (insn.target -
			       image_address(&kernel->image, "__x86_indirect_thunk_array")) /
			      THUNK_SIZE % 16;
	return true;
}

/*
 * cpu_wants_rethunk_at() and cpu_wants_indirect_its_thunk_at() in arch/x86/kernel/alternative.c
 * patch a site according to the half of the cache line in which its branch would end. This returns
 * the usual patch for the old site @window, if it were at @addr.
 */
static struct usual_patch *usual_patch_for(struct text_comparison *c, struct patch_window window,
					   uint64_t addr)
{
	/* Clang gives a return site a prefix, and assembly does not. */
	size_t class = window.length > 5 ? SITE_CLASSES - 1 : 0;
	struct insn insn;

	if (window.reg >= 0 && decode_file(&c->old, window.addr, &insn)) {
		bool conditional = insn.kind == INSN_COND_JUMP;

		class = 1 + (window.reg >= 8) + 2 * (window.length > 5) +
			4 * (conditional ? 2 : insn.kind == INSN_CALL);
		addr += 1 + window.reg / 8 + 2 * conditional;
	}
	return &c->usual_patches[class][!!(addr & HALF_LINE)];
}

/* A majority vote, since an alternative may have put anything on a few of the sites. */
static void learn_usual_patches(struct text_comparison *c, enum table_id id)
{
	const struct table *table = &c->old.kernel.tables.at[id];
	struct patch_window window;

	for (size_t i = 0; i < table->count; i++) {
		if (!window_at(c, table_get(table, i, FIELD_SITE), &window))
			continue;

		struct usual_patch *usual = usual_patch_for(c, window, window.addr);
		AUTO_FREE char *form = window_form(&c->old, window);

		if (!usual->lead) {
			free(usual->form);
			usual->form = xstrdup(form);
		}
		usual->lead += strcmp(usual->form, form) == 0 ? 1 : -1;
	}
}

static void compare_window(struct text_comparison *c, struct patch_window window, uint64_t addr)
{
	const char *there = usual_patch_for(c, window, window.addr)->form;
	const char *here = usual_patch_for(c, window, addr)->form;
	AUTO_FREE char *old = window_form(&c->old, window);
	AUTO_FREE char *new =
		window_form(&c->new, (struct patch_window){ addr, window.length, window.reg });
	const char *expected = there && here && strcmp(old, there) == 0 ? here : old;

	/*
	 * static_call_init() in kernel/static_call_inline.c runs before a mitigation is chosen. So
	 * a tail call of NULL that is never updated is a plain return in either half.
	 */
	if (object_site(&c->old.kernel, TABLE_STATIC_CALLS, window.addr) &&
	    *in_memory(&c->old, window.addr) == OPCODE_RETURN && strcmp(old, new) == 0)
		expected = old;
	c->changed_half += strcmp(expected, old) != 0;
	if (strcmp(expected, new) != 0)
		add_difference(c, window.addr, xstrdup(expected), xstrdup(new));
}

/*
 * apply_alternatives() in arch/x86/kernel/alternative.c shortens a replacement's jump if it can, so
 * the padding after it may differ too.
 */
static size_t rest_of_alternative(const struct text_comparison *c, uint64_t addr)
{
	const struct object *kernel = &c->old.kernel;
	uint64_t end = addr;

	vec_for_range(site, &kernel->sites, addr - UINT8_MAX, addr + 1)
		if (site->table == TABLE_ALTERNATIVES && site->field == FIELD_SITE)
			end = MAX(end, site->addr + alternative_site_length(
							    site_table(kernel, site), site->index));
	return end - addr;
}

/*
 * With cfi=off, cfi_disable_callers() in arch/x86/kernel/alternative.c writes a short jump over the
 * start of a check's mov. The hash that is left behind the jump must not be decoded.
 */
static bool is_disabled_check(const struct text_comparison *c, uint64_t old_addr)
{
	return *in_memory(&c->old, old_addr) == OPCODE_SHORT_JUMP &&
	       object_site(&c->old.kernel, TABLE_CFI_TRAPS, old_addr + CHECK_BEFORE_TRAP);
}

static size_t compare_hash(struct text_comparison *c, uint64_t old_addr, uint64_t addr)
{
	const uint8_t *old = in_memory(&c->old, old_addr), *new = in_memory(&c->new, addr);

	if (memcmp(old, new, KCFI_MOV_SIZE) != 0)
		add_difference(c, old_addr, text_hex(old, KCFI_MOV_SIZE),
			       text_hex(new, KCFI_MOV_SIZE));
	return KCFI_MOV_SIZE;
}

/* Compares one instruction or patch window, and returns its old length. */
static size_t compare_step(struct text_comparison *c, uint64_t old_addr, uint64_t addr)
{
	struct patch_window window;
	struct insn old, new;

	if (window_at(c, old_addr, &window)) {
		compare_window(c, window, addr);
		return window.length;
	}

	bool known = decode_memory(&c->old, old_addr, &old);
	size_t length = known ? old.len : 1;

	/* `verify` has compared the files. A branch is still followed, since it may have another
	 * length. */
	if (known && !insn_is_direct_branch(&old) &&
	    !object_site(&c->old.kernel, TABLE_STATIC_KEYS, old_addr) &&
	    is_only_slid(&c->old, old_addr, length) && is_only_slid(&c->new, addr, length))
		return length;
	if (known ? !decode_memory(&c->new, addr, &new) || !same_insn(c, &old, &new) :
		    *in_memory(&c->old, old_addr) != *in_memory(&c->new, addr))
		add_difference(c, old_addr, text_hex(in_memory(&c->old, old_addr), length),
			       text_hex(in_memory(&c->new, addr), length));
	else if (is_disabled_check(c, old_addr))
		return compare_hash(c, old_addr, addr);
	else if (known && old.kind == INSN_JUMP && old.len != new.len)
		return MAX(length, rest_of_alternative(c, old_addr));
	return length;
}

static void expect_untouched(struct text_comparison *c, uint64_t old_addr, uint64_t addr,
			     size_t size)
{
	if (!is_as_linked(&c->new, addr, size))
		add_difference(c, old_addr, xstrdup("the file's bytes"),
			       text_hex(in_memory(&c->new, addr), MIN(size, INSN_MAX_LENGTH)));
}

static void compare_range(struct text_comparison *c, const struct code_pair *range)
{
	if (range->kind == MOVE_ADDED || range->kind == MOVE_INVERTED) {
		expect_untouched(c, range->old_addr, range->addr, range->length);
		if (range->kind == MOVE_INVERTED &&
		    !is_as_linked(&c->old, range->old_addr, range->old_length))
			add_difference(c, range->old_addr, xstrdup("a patched site"),
				       xstrdup("a plain branch"));
		return;
	}
	for (size_t at = 0; at < range->old_length;)
		at += compare_step(c, range->old_addr + at, range->addr + at);
}

void compare_at(struct text_comparison *c, uint64_t addr)
{
	if (range_at(c, addr))
		compare_range(c, range_at(c, addr));
}

/*
 * cfi_rewrite_callers() in arch/x86/kernel/alternative.c rewrites several instructions at once, a
 * branch among them. So a branch that kept its length is merged with the code around it.
 */
static void add_range(struct text_comparison *c, struct code_pair range)
{
	struct code_pair *last = c->ranges.len ? vec_last(&c->ranges) : NULL;

	if (range.kind == MOVE_BRANCH && range.length == range.old_length)
		range.kind = MOVE_COPY;
	if (last && last->kind == MOVE_COPY && range.kind == MOVE_COPY &&
	    last->addr + last->length == range.addr &&
	    last->old_addr + last->length == range.old_addr)
		last->old_length = last->length += range.length;
	else
		vec_push(&c->ranges, range);
}

/* A prefix ends in one-byte NOPs. Only its first five bytes may be a kCFI hash instead. */
static bool has_prefix(const struct text_comparison *c, const struct symbol *symbol)
{
	if (c->prefix_size <= KCFI_HASH_SIZE || symbol->type != STT_FUNC ||
	    !guest_holds(&c->old, symbol->addr) ||
	    !guest_holds(&c->old, symbol->addr - c->prefix_size) || function_is_prefix(symbol))
		return false;
	for (size_t back = 1; back <= c->prefix_size - KCFI_HASH_SIZE; back++)
		if (*in_file(&c->old, symbol->addr - back) != OPCODE_NOP)
			return false;
	return true;
}

/* Without a hash, only the NOPs are there, and other code may end right before them. */
static uint64_t prefix_begin(const struct text_comparison *c, const struct symbol *symbol)
{
	uint64_t addr = symbol->addr - c->prefix_size;
	const struct symbol *before = function_at(&c->old.kernel.symtab, addr - 1);

	if (before && before->sized && !function_is_prefix(before))
		return MAX(addr, MIN(before->addr + before->size, addr + KCFI_HASH_SIZE));
	return addr;
}

/*
 * Adds the code in [@addr, @end) that stayed, without the padding around it. It need not have a
 * symbol: an overridden weak function's code is still there, and the boot patches it.
 */
static void add_unmoved(struct text_comparison *c, uint64_t addr, uint64_t end,
			bool after_rewritten)
{
	const struct symbol *next = vec_find(&c->old.kernel.symtab.functions, end);
	uint64_t prefix = next && has_prefix(c, next) ? prefix_begin(c, next) : end;
	struct patch_window last;

	/*
	 * A prefix with no symbol moves with the function after it, and is compared there.
	 * poison_cfi() in arch/x86/kernel/alternative.c writes to it even if it has no hash.
	 */
	if (addr < prefix)
		end = prefix;
	if (after_rewritten)
		addr = padding_end(&c->old.kernel, addr, end);
	/* A linker fills gaps with int3 or with zeros. The jump to a thunk may end in a zero too.
	 */
	while (end > addr && !window_at(c, end - JUMP_SIZE, &last) &&
	       is_as_linked(&c->old, end - 1, 1) &&
	       (*in_file(&c->old, end - 1) == OPCODE_INT3 || !*in_file(&c->old, end - 1)))
		end--;
	if (addr < end)
		vec_push(&c->ranges, (struct code_pair){ addr_map_to_new(&c->map, addr), addr,
							 end - addr, end - addr, MOVE_COPY });
}

/* Each function is found by its own symbol, since the link may align it otherwise. */
static void add_unmoved_between(struct text_comparison *c, uint64_t addr, uint64_t limit)
{
	bool after_rewritten = !vec_find(&c->old.kernel.symtab.functions, addr);

	vec_for_range(function, &c->old.kernel.symtab.functions, addr + 1, limit) {
		add_unmoved(c, addr, function->addr, after_rewritten);
		addr = function->addr;
		after_rewritten = false;
	}
	add_unmoved(c, addr, limit, after_rewritten);
}

static void find_ranges(struct text_comparison *c)
{
	uint64_t done = c->old.start;

	vec_for_each(function, &c->map.funcs)
		vec_for_each(move, &function->moves)
			if (move->kind != MOVE_REMOVED)
				add_range(c, (struct code_pair){ move->new_addr, move->old_addr,
								 move->new_length, move->old_length,
								 move->kind });
	vec_for_each(function, &c->map.funcs) {
		add_unmoved_between(c, done, function->addr);
		done = function->addr + function->old_size;
	}
	add_unmoved_between(c, done, c->old.end);
	vec_sort_by_key(&c->ranges);
}

/* What is in no range is padding, and only a prefix among that may be written to. */
static void expect_filling(struct text_comparison *c, uint64_t addr, uint64_t end)
{
	if (addr + c->prefix_size < end)
		expect_untouched(c, addr_map_to_old(&c->map, addr), addr,
				 end - c->prefix_size - addr);
}

/* A thunk in a prefix may name a variable relative to %rip, so its bytes depend on its address. */
static bool same_thunk(const struct text_comparison *c, uint64_t old_addr, uint64_t addr,
		       size_t size)
{
	struct insn old, new;

	for (size_t at = 0; at < size; at += old.len)
		if (!decode_memory(&c->old, old_addr + at, &old) ||
		    !decode_memory(&c->new, addr + at, &new) || !same_insn(c, &old, &new))
			return false;
	return true;
}

/*
 * The boot, and later any module, may write a call thunk or a CFI preamble into a prefix. So each
 * must be as in the unoptimised kernel, whatever the code map says of those bytes. The size comes
 * from the configuration, since a prefix may have no symbol, or one that is too short.
 */
static void compare_prefixes(struct text_comparison *c)
{
	vec_for_each(symbol, &c->old.kernel.image.symbols) {
		if (!has_prefix(c, symbol))
			continue;

		const struct symbol *before =
			function_at(&c->old.kernel.symtab, symbol->addr - c->prefix_size - 1);
		uint64_t addr = prefix_begin(c, symbol);
		size_t size = symbol->addr - addr;
		const uint8_t *old = in_memory(&c->old, addr),
			      *new = in_memory(&c->new,
					       addr_map_to_new(&c->map, symbol->addr) - size);

		c->prefixes++;
		c->exposed_prefixes += before && addr_map_func(&c->map, before->addr);
		if (same_bytes(c, old, new, size) ||
		    same_thunk(c, addr, addr_map_to_new(&c->map, symbol->addr) - size, size))
			continue;

		AUTO_FREE char *expected = text_hex(old, size);
		AUTO_FREE char *found = text_hex(new, size);

		findings_error(&c->differences, "prefix", addr,
			       "the prefix of %s: expected %s, found %s", symbol->name, expected,
			       found);
	}
}

void compare_text(struct text_comparison *c)
{
	uint64_t addr = c->new.start;

	compare_prefixes(c);
	learn_usual_patches(c, TABLE_RETURN_SITES);
	learn_usual_patches(c, TABLE_RETPOLINE_SITES);
	find_ranges(c);
	vec_for_each(range, &c->ranges) {
		expect_filling(c, addr, range->addr);
		compare_range(c, range);
		addr = MAX(addr, range->addr + range->length);
	}
	expect_filling(c, addr, c->new.end);
}

void comparison_deinit(struct text_comparison *c)
{
	for (size_t class = 0; class < SITE_CLASSES; class ++)
		for (size_t half = 0; half < 2; half++)
			free(c->usual_patches[class][half].form);
	findings_deinit(&c->differences);
	vec_free(&c->ranges);
	addr_map_deinit(&c->map);
	guest_close(&c->old);
	guest_close(&c->new);
}
