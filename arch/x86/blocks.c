// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/x86/blocks.h"

enum {
	MARK_ENTRY = 1,
	MARK_FORK = 2,
};

static void mark(struct cfg *cfg, uint64_t addr, uint8_t what)
{
	const struct insn *insn = vec_find(&cfg->insns, addr);

	if (insn)
		cfg->marks.at[insn - cfg->insns.at] |= what;
}

static bool is_conditional(const struct insn *insn)
{
	return insn->kind == INSN_COND_JUMP || insn->kind == INSN_LOOP;
}

/* The second half keeps only what a CFG needs: no instruction with a lock prefix is a branch. */
static void push_split(insn_vec *insns, const struct insn *insn)
{
	struct insn half = { .addr = insn->addr, .bytes = insn->bytes, .len = 1 };

	vec_push(insns, half);
	half.addr++;
	half.bytes++;
	half.len = insn->len - 1;
	vec_push(insns, half);
}

void cfg_begin(struct cfg *cfg, const insn_vec *insns)
{
	cfg->insns.len = cfg->blocks.len = cfg->marks.len = 0;
	vec_for_each(insn, insns) {
		if (insn->bytes[0] == OPCODE_LOCK && insn->len > 1 && !insn_is_branch(insn))
			push_split(&cfg->insns, insn);
		else
			vec_push(&cfg->insns, *insn);
	}
	vec_reserve(&cfg->marks, cfg->insns.len);
	cfg->marks.len = cfg->insns.len;
	memset(cfg->marks.at, 0, cfg->marks.len);
	vec_for_each(insn, &cfg->insns)
		if (insn->kind == INSN_JUMP || is_conditional(insn))
			cfg_add_entry(cfg, insn->target);
}

void cfg_add_entry(struct cfg *cfg, uint64_t addr)
{
	mark(cfg, addr, MARK_ENTRY);
}

void cfg_add_fork(struct cfg *cfg, uint64_t addr, uint64_t target)
{
	mark(cfg, addr, MARK_FORK);
	mark(cfg, target, MARK_ENTRY);
}

static bool jumps_within(const struct cfg *cfg, const struct insn *insn)
{
	return insn_covering(&cfg->insns, insn->target) != NULL;
}

/* A conditional jump and a plain one after it end one block together, unless either is a tail call.
 */
static bool is_second_terminator(const struct cfg *cfg, size_t index)
{
	const struct insn *insn = &cfg->insns.at[index];

	if (index == 0 || insn->kind != INSN_JUMP || cfg->marks.at[index] ||
	    !jumps_within(cfg, insn))
		return false;
	return (cfg->marks.at[index - 1] & MARK_FORK) ||
	       (is_conditional(insn - 1) && jumps_within(cfg, insn - 1));
}

void cfg_finish(struct cfg *cfg)
{
	bool ended = true;

	for (size_t i = 0; i < cfg->insns.len; i++) {
		const struct insn *insn = &cfg->insns.at[i];
		bool fork = cfg->marks.at[i] & MARK_FORK;

		if ((ended && !is_second_terminator(cfg, i)) || (cfg->marks.at[i] & MARK_ENTRY))
			vec_push(&cfg->blocks, (struct cfg_block){ .addr = insn->addr });
		vec_last(&cfg->blocks)->last = insn;
		vec_last(&cfg->blocks)->falls_through = fork || insn_falls_through(insn);
		ended = fork || is_conditional(insn) || !insn_falls_through(insn);
	}
}

void cfg_deinit(struct cfg *cfg)
{
	vec_free(&cfg->insns);
	vec_free(&cfg->blocks);
	vec_free(&cfg->marks);
}
