// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/kernels/tools/guest.h"

#include "kprof/object/kernel.h"
#include "lib/base/cursor.h"
#include "lib/base/text.h"
#include "tests/kernels/tools/snapshot.h"

/* The byte at @addr, and how many more its page has. */
static const uint8_t *snapshot_bytes(const struct guest *guest, uint64_t addr, size_t *size)
{
	const struct snapshot_page *page = keyed_floor(guest->snapshot.data + sizeof(guest->slide),
						       guest->snapshot.size / sizeof(*page),
						       sizeof(*page), addr + guest->slide);
	uint64_t offset = page ? addr + guest->slide - page->addr : PAGE;

	*size = PAGE - offset;
	return offset < PAGE ? page->bytes + offset : NULL;
}

struct error *guest_open(struct guest *guest, const char *vmlinux, const char *snapshot)
{
	TRY(kernel_open(&guest->kernel, vmlinux));
	TRY(input_open(&guest->snapshot, snapshot, SIZE_MAX));
	if (guest->snapshot.size % sizeof(struct snapshot_page) != sizeof(guest->slide))
		return error_failed("%s: not a snapshot", snapshot);
	guest->slide = load_u64(guest->snapshot.data);
	guest->start = guest->kernel.text->addr;
	guest->end = MIN(guest->start + guest->kernel.text->size,
			 image_address(&guest->kernel.image, "_etext"));
	guest->text = xcalloc(guest->end - guest->start + PAGE, 1);

	size_t size;

	for (uint64_t addr = guest->start; addr < guest->end; addr += size) {
		const uint8_t *bytes = snapshot_bytes(guest, addr, &size);

		if (!bytes)
			return error_failed("%s: 0x%" PRIx64 " is not executable", snapshot, addr);
		memcpy(in_memory(guest, addr), bytes, size);
	}
	return NULL;
}

void guest_close(struct guest *guest)
{
	free(guest->text);
	input_close(&guest->snapshot);
	object_close(&guest->kernel);
}

bool decode_memory(const struct guest *guest, uint64_t addr, struct insn *insn)
{
	size_t size = INSN_MAX_LENGTH;
	const uint8_t *bytes = guest_holds(guest, addr) ? in_memory(guest, addr) :
							  snapshot_bytes(guest, addr, &size);

	return bytes && insn_decode(bytes, size, addr, insn);
}

bool decode_file(const struct guest *guest, uint64_t addr, struct insn *insn)
{
	return guest_holds(guest, addr) &&
	       insn_decode(in_file(guest, addr), guest->end - addr, addr, insn);
}

static const char *register_word(const struct insn *insn, int reg)
{
	uint8_t modrm = insn->bytes[insn->modrm_at];
	bool high = insn->opcode_at && (insn->bytes[insn->opcode_at - 1] & 0xf1) == 0x41;

	return modrm >= 0xc0 && (modrm & 7) + 8 * high == reg ? "*REG" : "*elsewhere";
}

static char *target_form(const struct guest *guest, struct patch_window window, uint64_t target)
{
	static const struct {
		const char *name;
		uint64_t stride;
	} arrays[] = {
		{ "__x86_indirect_thunk_array", 32 },
		{ "__x86_indirect_call_thunk_array", 32 },
		{ "__x86_indirect_jump_thunk_array", 32 },
		{ "__x86_indirect_its_thunk_array", 64 },
	};
	int64_t distance = (int64_t)(target - window.addr);
	struct insn insn;

	if (window.reg >= 0 && llabs(distance) <= INSN_MAX_LENGTH)
		return xasprintf(".%+" PRId64, distance);
	for (size_t i = 0; window.reg >= 0 && i < ARRAY_SIZE(arrays); i++)
		if (target == image_address(&guest->kernel.image, arrays[i].name) +
				      arrays[i].stride * window.reg)
			return xasprintf("%s[REG]", arrays[i].name);
	if (image_is_code(&guest->kernel.image, target))
		return guest->original ? symtab_describe(&guest->original->kernel.symtab,
							 addr_map_to_old(guest->map, target)) :
					 symtab_describe(&guest->kernel.symtab, target);
	/*
	 * its_allocate_thunk() in arch/x86/kernel/alternative.c gives each site a thunk of its own,
	 * whose jump must end in the upper half of a cache line.
	 */
	if (decode_memory(guest, target, &insn) && insn.kind == INSN_INDIRECT_JUMP)
		return xasprintf("(jmp %s in the %s half)", register_word(&insn, window.reg),
				 (insn_end(&insn) - 1) & 0x20 ? "upper" : "lower");
	return xstrdup("(code outside the image)");
}

static char *insn_form(const struct guest *guest, struct patch_window window,
		       const struct insn *insn)
{
	AUTO_FREE char *target =
		insn_is_direct_branch(insn) ? target_form(guest, window, insn->target) : NULL;

	switch (insn->kind) {
	case INSN_CALL:
		return xasprintf("call %s", target);
	case INSN_JUMP:
		return xasprintf("jmp %s", target);
	case INSN_COND_JUMP:
		return xasprintf("j%d %s", insn->condition, target);
	case INSN_INDIRECT_CALL:
		return xasprintf("call %s", register_word(insn, window.reg));
	case INSN_INDIRECT_JUMP:
		return xasprintf("jmp %s", register_word(insn, window.reg));
	case INSN_RETURN:
		return xstrdup("ret");
	case INSN_INT3:
		return xstrdup("int3");
	case INSN_NOP:
		return xstrdup("nop");
	default:
		if (insn->len == 3 && memcmp(insn->bytes, "\x0f\xae\xe8", 3) == 0)
			return xstrdup("lfence");
		return text_hex(insn->bytes, insn->len);
	}
}

char *window_form(const struct guest *guest, struct patch_window window)
{
	char *form = xstrdup("");
	struct insn insn;

	for (uint64_t at = window.addr; at < window.addr + window.length; at += insn.len) {
		bool known = decode_memory(guest, at, &insn);
		AUTO_FREE char *before = form;
		AUTO_FREE char *next =
			known ? insn_form(guest, window, &insn) : text_hex(in_memory(guest, at), 1);

		form = xasprintf("%s%s%s", before, *before ? "; " : "", next);
		if (!known)
			insn.len = 1;
	}
	return form;
}
