// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/convert/code.h"

#include "arch/x86/hash.h"
#include "kprof/convert/switches.h"

void code_init(struct code *code, const struct binary *binary)
{
	*code = (struct code){ .binary = binary };
}

void code_deinit(struct code *code)
{
	cfg_deinit(&code->cfg);
	vec_free(&code->patches);
	vec_free(&code->sweep);
}

/* A jump into a restored function, from one that is not, names the new address. */
static void restore_target(const struct code *code, struct insn *insn)
{
	const struct restoration *restoration = &code->binary->restoration;

	if (restoration->pieces.len && insn_is_direct_branch(insn) &&
	    !restoration_function(restoration, insn->addr))
		insn->target = restoration_address(restoration, insn->target);
}

static bool sweep(struct code *code, const struct function *function)
{
	size_t size;
	const uint8_t *bytes = binary_code(code->binary, function->addr, &size);

	code->sweep.len = 0;
	if (!bytes || size < function->size ||
	    !insns_decode(bytes, function->size, function->addr, &code->sweep))
		return false;
	vec_for_each(insn, &code->sweep)
		restore_target(code, insn);
	return true;
}

static void apply_patches(struct code *code)
{
	const struct binary *binary = code->binary;
	const insn_vec *insns = &code->cfg.insns;

	code->patches.len = 0;
	vec_reserve(&code->patches, insns->len);
	memset(code->patches.at, 0, insns->len);
	for (size_t i = vec_lower_bound(&binary->patches, code->function->addr);
	     i < binary->patches.len && code_holds(code, binary->patches.at[i].addr); i++) {
		const struct patch_site *site = &binary->patches.at[i];

		for (size_t at = insn_covering(insns, site->addr) - insns->at;
		     at < insns->len && insns->at[at].addr < site->addr + site->size; at++)
			code->patches.at[at] |= site->kind;
		if (site->target)
			cfg_add_fork(&code->cfg, site->addr, site->target);
	}
}

static void add_labels(struct code *code)
{
	const struct functions *functions = &code->binary->functions;
	const u64_vec *fixups = &code->binary->fixups;

	for (size_t i = vec_lower_bound(fixups, code->function->addr);
	     i < fixups->len && code_holds(code, fixups->at[i]); i++)
		cfg_add_entry(&code->cfg, fixups->at[i]);
	for (size_t i = vec_lower_bound(&functions->symbols, code->function->addr + 1);
	     i < functions->symbols.len && code_holds(code, functions->symbols.at[i].addr); i++)
		cfg_add_entry(&code->cfg, functions->symbols.at[i].addr);
}

uint64_t code_jump_target(const struct code *code, const struct insn *insn)
{
	if (insn->kind == INSN_JUMP || insn->kind == INSN_NOP)
		vec_for_range(site, &code->binary->patches, insn->addr, insn->addr + 1)
			if (site->target)
				return site->target;
	return insn_is_direct_branch(insn) && insn->kind != INSN_CALL ? insn->target : 0;
}

/* A function and the cold part that the compiler split from it jump into each other's middle. */
static void add_entries_from_other_part(struct code *code)
{
	bool is_fragment = function_is_fragment(code->function);
	const struct function *done = NULL;

	vec_for_each(insn, &code->cfg.insns) {
		uint64_t target = code_jump_target(code, insn);

		if (!target || code_holds(code, target))
			continue;

		const struct function *other = binary_function_at(code->binary, target);

		if (!other || other == done ||
		    !(is_fragment ? other->addr != target : function_is_fragment(other)))
			continue;
		done = other;
		sweep(code, other);
		vec_for_each(back, &code->sweep)
			cfg_add_entry(&code->cfg, code_jump_target(code, back));
	}
}

void code_load(struct code *code, const struct function *function)
{
	const struct restored *restored =
		restoration_function(&code->binary->restoration, function->addr);

	code->function = function;
	code->decoded = sweep(code, function);
	code->hash = restored ? restored->map->old_hash : code_hash(&code->sweep, function->size);
	if (!code->decoded)
		return;
	cfg_begin(&code->cfg, &code->sweep);
	apply_patches(code);
	add_labels(code);
	switches_add_cases(&code->cfg, &code->binary->image);
	add_entries_from_other_part(code);
	cfg_finish(&code->cfg);
}

const struct insn *code_insn_at(const struct code *code, uint64_t addr)
{
	const struct insn *insn = insn_covering(&code->cfg.insns, addr);

	return insn && (insn->addr == addr || code_patches(code, insn) & ~PATCH_STATIC_KEY) ? insn :
											      NULL;
}

const struct insn *code_cfi_branch(const struct code *code, const struct insn *insn)
{
	for (; insn <= vec_last(&code->cfg.insns) && (code_patches(code, insn) & PATCH_CFI); insn++)
		if (insn->kind == INSN_COND_JUMP)
			return insn->target == insn_end(insn) + 2 ? insn : NULL;
	return NULL;
}

/* A jump that ends up elsewhere than the file or its site says was patched into a return. */
bool code_returns_to(struct code *code, uint64_t source, uint64_t target)
{
	size_t size;
	const uint8_t *bytes = binary_code(code->binary, source, &size);
	struct insn insn;

	if (!bytes || !insn_decode(bytes, size, source, &insn))
		return false;
	restore_target(code, &insn);
	return insn.kind == INSN_RETURN || (insn.kind == INSN_JUMP && insn.target != target &&
					    code_jump_target(code, &insn) != target);
}
