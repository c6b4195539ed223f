// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/verify/verifier.h"

struct change *change_at(const struct verifier *verifier, uint64_t addr)
{
	struct change *change = vec_floor(&verifier->changes, addr);
	const struct cold_part *part = vec_floor(&verifier->cold_parts, addr);

	if (part && addr < part->end)
		return part->owner;
	return change && addr < change->capacity_end ? change : NULL;
}

const struct insn *change_partner(const struct change *change, const struct insn *old)
{
	size_t index = old ? change->walk.new_of[old - change->old.insns.at] : UNPAIRED;

	return index == UNPAIRED ? NULL : &change->new.insns.at[index];
}

struct error *verify_kernels(struct verification *result, const struct object *before,
			     const struct object *after)
{
	struct verifier verifier = {
		.before = before, .after = after, .result = result, .findings = &result->findings
	};

	TRY(kernel_require_sound(before));
	safety_init(&verifier.safety, before);
	cold_text_init(&verifier.reserve, before);
	verify_file(&verifier);
	verify_functions(&verifier);
	verify_sweep(&verifier);
	verify_tables(&verifier);
	verify_relocations(&verifier);
	verify_unwind(&verifier);
	verify_code_map(&verifier);
	result->functions = verifier.changes.len;
	vec_for_each(change, &verifier.changes) {
		func_deinit(&change->old);
		func_deinit(&change->new);
		lockstep_deinit(&change->walk);
	}
	vec_free(&verifier.changes);
	vec_free(&verifier.cold_parts);
	safety_deinit(&verifier.safety);
	cold_text_deinit(&verifier.reserve);
	return NULL;
}

void verification_deinit(struct verification *result)
{
	findings_deinit(&result->findings);
}
