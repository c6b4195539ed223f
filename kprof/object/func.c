// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/func.h"

/* The hash load, the add and the je. */
#define KCFI_BEFORE_TRAP 12
#define OPCODE_HLT 0xf4

static void find_patches(struct body *body, uint64_t from, uint64_t to)
{
	vec_for_range(site, &body->kernel->sites, from, to) {
		const struct table *table = site_table(body->kernel, site);
		struct span *last = body->patched.len ? vec_last(&body->patched) : NULL;
		uint64_t end = site->addr;

		if (table->id == TABLE_ALTERNATIVES && site->field == FIELD_SITE)
			end += alternative_site_length(table, site->index);
		else if (table->id == TABLE_PARAVIRT)
			end += paravirt_site_length(table, site->index);
		if (last && site->addr < last->end)
			last->end = MAX(last->end, end);
		else if (end > site->addr)
			vec_push(&body->patched, (struct span){ site->addr, end });
	}
}

static bool decode(const struct kernel *kernel, struct span span, insn_vec *insns)
{
	const uint8_t *bytes = image_bytes(&kernel->image, span.addr, span.end - span.addr);

	return bytes && insns_decode(bytes, span.end - span.addr, span.addr, insns);
}

void body_init(struct body *body, const struct kernel *kernel, const struct function *function)
{
	*body = (struct body){ .kernel = kernel,
			       .addr = function->addr,
			       .end = function->addr + function->size };
	body->whole = decode(kernel, (struct span){ body->addr, body->end }, &body->insns);
	find_patches(body, body->addr, body->end);
}

void body_add_cold_part(struct body *body, struct span part)
{
	AUTO_VEC insn_vec insns = { 0 };

	body->cold = part;
	body->whole &= decode(body->kernel, part, &insns);
	vec_for_each(insn, &insns)
		vec_push(&body->insns, *insn);
	find_patches(body, part.addr, part.end);
}

void body_deinit(struct body *body)
{
	vec_free(&body->insns);
	vec_free(&body->patched);
}

const struct insn *body_next(const struct body *body, const struct insn *insn)
{
	return insn != vec_last(&body->insns) && insn[1].addr == insn_end(insn) ? insn + 1 : NULL;
}

const struct span *body_patch_at(const struct body *body, uint64_t addr)
{
	const struct span *span = vec_floor(&body->patched, addr);

	return span && addr < span->end ? span : NULL;
}

uint64_t body_key_target(const struct body *body, const struct insn *insn)
{
	if (insn->kind != INSN_NOP && insn->kind != INSN_JUMP)
		return 0;

	const struct site *site = kernel_site(body->kernel, TABLE_STATIC_KEYS, insn->addr);

	return site ? table_get(site_table(body->kernel, site), site->index, FIELD_TARGET) : 0;
}

uint64_t body_target(const struct body *body, const struct insn *insn)
{
	uint64_t key_target = body_key_target(body, insn);

	if (key_target)
		return key_target;
	return insn_is_direct_branch(insn) && insn->kind != INSN_CALL ? insn->target : 0;
}

bool body_is_glue(const struct body *body, const struct insn *insn)
{
	return insn->kind == INSN_JUMP && !insn->opcode_at && body_holds(body, insn->target) &&
	       !body_continues(body, insn);
}

bool body_continues(const struct body *body, const struct insn *insn)
{
	return insn_falls_through(insn) || body_key_target(body, insn) ||
	       body_patch_at(body, insn->addr);
}

bool body_has_emulate_prefix(const struct body *body)
{
	vec_for_each(insn, &body->insns)
		if (insn->kind == INSN_UD && insn_end(insn) + 3 <= body->end &&
		    (!memcmp(insn->bytes + insn->len, "xen", 3) ||
		     !memcmp(insn->bytes + insn->len, "kvm", 3)))
			return true;
	return false;
}

size_t body_guards(const struct body *body, size_t index)
{
	const struct insn *insn = &body->insns.at[index];
	size_t count = 0;

	if (body_continues(body, insn))
		return 0;
	while ((insn = body_next(body, insn)) && insn->kind == INSN_INT3)
		count++;
	return count;
}

/* hlt, a return to user space, and the group with mwait and the calls to a hypervisor. */
static bool waits_or_leaves(const struct insn *insn)
{
	const uint8_t *opcode = insn->bytes + insn->opcode_at;

	return insn->kind == INSN_FAR || opcode[0] == OPCODE_HLT ||
	       (opcode[0] == 0x0f && opcode[1] == 0x01);
}

/* If other paths join right after it, the compiler chose what follows, and the shadow is idle. */
bool body_needs_shadow(const struct body *body, const struct insn *insn)
{
	const struct insn *next = body_next(body, insn);

	if (!insn_shadows_next(insn) || !next || body_is_glue(body, next))
		return false;
	if (waits_or_leaves(next) || insn->len > 1)
		return true;
	vec_for_each(other, &body->insns)
		if (body_target(body, other) == next->addr)
			return false;
	return !vec_find(&body->kernel->inroads, next->addr);
}

struct span body_kcfi_window(const struct body *body, uint64_t trap)
{
	const struct insn *first = insn_covering(&body->insns, trap - KCFI_BEFORE_TRAP);
	const struct insn *call = insn_covering(&body->insns, trap + 2);

	return first && call ? (struct span){ first->addr, insn_end(call) } : (struct span){ 0 };
}

bool body_fixup_is_adjacent(const struct body *body, uint64_t site, uint64_t fixup)
{
	const struct span *patch = body_patch_at(body, site);
	const struct insn *insn = insn_covering(&body->insns, site);

	return insn && fixup > site && fixup <= (patch ? patch->end : insn_end(insn)) &&
	       body_holds(body, fixup);
}

struct destination body_fall(const struct body *body, uint64_t addr, bool *followed)
{
	if (addr == body->end || addr == body->cold.end)
		return (struct destination){ .kind = GOES_OFF_END, .addr = addr };
	for (size_t hops = 0; hops <= MIN(body->insns.len, 256); hops++) {
		const struct insn *insn = vec_find(&body->insns, addr);

		if (!insn)
			break;

		size_t index = (size_t)(insn - body->insns.at);

		if (!body_is_glue(body, insn))
			return (struct destination){ GOES_TO_INSN, index, addr };
		if (followed)
			followed[index] = true;
		addr = insn->target;
	}
	return (struct destination){ .kind = GOES_ASTRAY, .addr = addr };
}

struct destination body_jump(const struct body *body, uint64_t target, bool *followed)
{
	if (!body_holds(body, target))
		return (struct destination){ .kind = GOES_OUTSIDE, .addr = target };
	return body_fall(body, target, followed);
}
