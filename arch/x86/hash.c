// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/x86/hash.h"

#include <sha1.h>

#include "lib/base/cursor.h"

uint64_t code_hash(const insn_vec *insns, uint64_t size)
{
	AUTO_FREE uint8_t *masked = xcalloc(size, 1);
	uint8_t digest[SHA1_DIGEST_LENGTH];
	SHA1_CTX context;

	vec_for_each(insn, insns) {
		uint64_t start = insns->at[0].addr;
		uint8_t *copy = memcpy(masked + (insn->addr - start), insn->bytes, insn->len);
		size_t immediate = insn->len - insn->imm_at;
		bool branch = insn_is_direct_branch(insn);

		if (insn->imm_at - insn->disp_at == 4)
			store_u32(copy + insn->disp_at, 0);
		if (branch ? insn->target - start >= size : immediate >= 4)
			memset(copy + insn->imm_at, 0, immediate);
	}
	SHA1Init(&context);
	SHA1Update(&context, masked, size);
	SHA1Final(digest, &context);
	return load_u64(digest);
}
