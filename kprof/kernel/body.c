// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/kernel/body.h"

void body_init(struct body *body, const struct kernel *kernel, const struct function *function)
{
	const uint8_t *bytes = image_bytes(&kernel->image, function->addr, function->size);

	*body = (struct body){ .kernel = kernel,
			       .addr = function->addr,
			       .end = function->addr + function->size };
	body->whole = bytes && insns_decode(kernel->decoder, bytes, function->size, function->addr,
					    &body->insns);
}

void body_deinit(struct body *body)
{
	vec_free(&body->insns);
}

uint64_t body_key_target(const struct body *body, const struct insn *insn)
{
	if (insn->kind != INSN_NOP && insn->kind != INSN_JUMP)
		return 0;

	const struct site *site = kernel_site(body->kernel, TABLE_STATIC_KEYS, insn->addr);

	return site ? table_get(site_table(body->kernel, site), site->index, FIELD_TARGET) : 0;
}

bool body_is_glue(const struct body *body, const struct insn *insn)
{
	return insn->kind == INSN_JUMP && !insn->opcode_at && body_holds(body, insn->target) &&
	       !body_key_target(body, insn);
}

bool body_continues(const struct body *body, const struct insn *insn)
{
	return insn_falls_through(insn) || body_key_target(body, insn);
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
	size_t next = index + 1;

	if (body_continues(body, &body->insns.at[index]))
		return 0;
	while (next < body->insns.len && body->insns.at[next].kind == INSN_INT3)
		next++;
	return next - index - 1;
}

struct destination body_fall(const struct body *body, uint64_t addr, bool *followed)
{
	if (addr == body->end)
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
