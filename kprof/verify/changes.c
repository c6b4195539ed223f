// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the chunks that changed, refuses those that may not, and decodes the new code of the rest.
 */
#include "kprof/verify/verifier.h"

bool symbol_is_cold_part(const struct symbol *symbol)
{
	const char *suffix = strstr(symbol->name, ".cold");

	return suffix && (!suffix[strlen(".cold")] || suffix[strlen(".cold")] == '.');
}

static const uint8_t *old_bytes(const struct text_chunk *chunk)
{
	return chunk->section->data + (chunk->addr - chunk->section->addr);
}

static const uint8_t *new_bytes(const struct text_chunk *chunk)
{
	return chunk->new_section->data + (chunk->new.addr - chunk->new_section->addr);
}

/* Whether the bytes are the same apart from the fields that name an address. */
static bool has_same_bytes(const struct verifier *verifier, const struct text_chunk *chunk)
{
	const uint8_t *old = old_bytes(chunk), *new = new_bytes(chunk);
	uint64_t done = 0, size = chunk->end - chunk->addr;

	if (range_size(chunk->new) != size)
		return false;
	vec_for_range(ref, &verifier->references, chunk->addr, chunk->end) {
		uint64_t at = ref->addr - chunk->addr;

		if (at > done && memcmp(old + done, new + done, at - done) != 0)
			return false;
		done = MAX(done, at + ref->width);
	}
	return done >= size || memcmp(old + done, new + done, size - done) == 0;
}

/*
 * Two blocks that differ only in what they call may have changed places, which takes a walk to
 * prove. A target within other text is left for later, as its counterpart is not known yet.
 */
static bool has_same_targets(const struct verifier *verifier, const struct text_chunk *chunk)
{
	vec_for_range(ref, &verifier->references, chunk->addr, chunk->end) {
		uint64_t now = reference_read_new(verifier, ref,
						  chunk->new.addr + (ref->addr - chunk->addr));

		if (now != expected_target(verifier, ref->target, ref->reloc) &&
		    (vec_find(&verifier->chunks, ref->target) ||
		     !version_text_at(&verifier->old, ref->target)))
			return false;
	}
	return true;
}

static bool is_between(const struct image *image, uint64_t addr, const char *start, const char *end)
{
	return image_symbol(image, start) && addr >= image_address(image, start) &&
	       addr < image_address(image, end);
}

/* The patch series of kprof 0.1.0 filled this range with int3, and named a place for each part. */
static bool is_reserved_slot(const struct verifier *verifier, const struct text_chunk *chunk)
{
	if (!is_between(verifier->old.image, chunk->addr, "__bolt_reserved_start",
			"__bolt_reserved_end") ||
	    !chunk->symbol || range_size(chunk->new) != chunk->end - chunk->addr)
		return false;
	for (size_t i = 0; i < range_size(chunk->new); i++)
		if (old_bytes(chunk)[i] != OPCODE_INT3)
			return false;
	return true;
}

/*
 * The kernel copies or patches this code by its layout, and arch/x86/kernel/vmlinux.lds.S asserts
 * the addresses of some thunks. It may neither change nor move.
 */
static bool is_fixed_text(const struct verifier *verifier, const struct text_chunk *chunk)
{
	static const char *const ranges[][2] = {
		{ "__entry_text_start", "__entry_text_end" },
		{ "__irqentry_text_start", "__irqentry_text_end" },
		{ "__static_call_text_start", "__static_call_text_end" },
		{ "__indirect_thunk_start", "__indirect_thunk_end" },
	};
	static const char *const sections[] = { ".altinstr",	".entry.",	     ".exit.",
						".head.",	".static_call.text", ".init.",
						".text..__x86", ".text.__x86",	     ".irqentry." };

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (is_between(verifier->old.image, chunk->addr, ranges[i][0], ranges[i][1]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (starts_with(chunk->section->name, sections[i]))
			return true;
	return vec_find(&verifier->old.known_targets, chunk->addr) ||
	       (chunk->symbol && ends_with(chunk->symbol->name, "_return_thunk"));
}

/* A local symbol names its file, and GNU ld gives an assembly file the name of its object. */
static bool is_assembly(const struct verifier *verifier, const struct text_chunk *chunk)
{
	const char *file = chunk->symbol->file;

	/* Only a compiler makes an ftrace site: at the entry, or after its endbr64. */
	if (!file || version_site(&verifier->old, TABLE_FTRACE_SITES, chunk->addr) ||
	    version_site(&verifier->old, TABLE_FTRACE_SITES, chunk->addr + 4))
		return false;
	return ends_with(file, ".S") || (ends_with(file, ".o") && !starts_with(file, "vmlinux") &&
					 !starts_with(file, "ld-temp"));
}

/* A hypervisor reads the text after these ud2 (arch/x86/include/asm/emulate_prefix.h). */
static bool has_emulate_prefix(const struct verifier *verifier, const struct text_chunk *chunk)
{
	vec_for_range(instr, &verifier->old.code, chunk->addr, chunk->end)
		if (instr->kind == INSTR_TRAP && instr_end(instr) + 3 <= chunk->end &&
		    (!memcmp(instr->bytes + instr->len, "xen", 3) ||
		     !memcmp(instr->bytes + instr->len, "kvm", 3)))
			return true;
	return false;
}

static const char *why_protected(const struct verifier *verifier, const struct text_chunk *chunk)
{
	if (chunk->kind == CHUNK_PREFIX)
		return "it is a function's prefix, which the boot rewrites";
	if (is_fixed_text(verifier, chunk))
		return "it is entry code, a thunk, a trampoline or init code";
	if (chunk->kind != CHUNK_FUNCTION || is_assembly(verifier, chunk))
		return "it is assembly";
	if (has_emulate_prefix(verifier, chunk))
		return "it holds a signature for the hypervisor";
	return NULL;
}

static bool is_only_resized(const struct text_chunk *chunk)
{
	uint64_t size = MAX(chunk->end - chunk->addr, range_size(chunk->new));

	return range_size(chunk->new) != chunk->end - chunk->addr &&
	       range_fits(chunk->addr - chunk->section->addr, size, chunk->section->size) &&
	       range_fits(chunk->new.addr - chunk->new_section->addr, size,
			  chunk->new_section->size) &&
	       memcmp(old_bytes(chunk), new_bytes(chunk), size) == 0;
}

static int classify_changed(struct verifier *verifier, const struct text_chunk *chunk)
{
	const char *reason = why_protected(verifier, chunk);

	if (is_reserved_slot(verifier, chunk))
		return CHUNK_FILLED;
	if (is_only_resized(chunk))
		refuse(verifier, "file.symbols", chunk->addr,
		       "symbol %s has another size, though its code is the same",
		       chunk->symbol->name);
	else if (!chunk->symbol && chunk->kind == CHUNK_OTHER)
		refuse(verifier, "file.stray-change", chunk->addr,
		       "bytes of %s changed that belong to no function", chunk->section->name);
	else if (reason)
		refuse(verifier, "code.protected", chunk->addr,
		       "changed, but must stay byte for byte: %s", reason);
	else
		return CHUNK_REWRITTEN;
	return CHUNK_FAILED;
}

static int classify(struct verifier *verifier, const struct text_chunk *chunk)
{
	if (!chunk->new_section) {
		refuse(verifier, "code.room", chunk->addr,
		       "this code is gone, or runs past the end of its section");
		return CHUNK_FAILED;
	}
	if (!has_same_bytes(verifier, chunk) ||
	    (chunk->kind == CHUNK_FUNCTION && !has_same_targets(verifier, chunk)))
		return classify_changed(verifier, chunk);
	if (chunk_moved(verifier, chunk) && is_fixed_text(verifier, chunk))
		refuse(verifier, "code.protected", chunk->addr,
		       "moved, but entry code, thunks, trampolines and init code must stay");
	return CHUNK_KEPT;
}

static void list_parts(struct verifier *verifier)
{
	vec_for_each(chunk, &verifier->chunks)
		if (chunk->new_section)
			vec_push(&verifier->parts,
				 (struct text_part){
					 .addr = chunk->new.addr,
					 .end = chunk->new.end,
					 .symbol = chunk->symbol,
					 .section = chunk->new_section,
					 .origin = chunk,
					 .owner = chunk->state == CHUNK_FILLED ? NULL : chunk });
	vec_for_each(added, &verifier->added_symbols) {
		const struct symbol *symbol = *added;
		const struct section *section = version_text_of(&verifier->new, symbol);

		if (section && symbol->type == STT_FUNC && symbol->bind == STB_LOCAL &&
		    symbol->size &&
		    range_fits(symbol->addr - section->addr, symbol->size, section->size))
			vec_push(&verifier->parts,
				 (struct text_part){ .addr = symbol->addr,
						     .end = symbol->addr + symbol->size,
						     .symbol = symbol,
						     .section = section });
	}
	vec_sort_by_key(&verifier->parts);
}

/* A part that runs into the next one is cut short, so that every byte has one owner. */
static void refuse_overlaps(struct verifier *verifier)
{
	for (size_t i = 0; i + 1 < verifier->parts.len; i++) {
		struct text_part *part = &verifier->parts.at[i];
		const struct text_chunk *next = part[1].origin;

		if (part->end <= part[1].addr)
			continue;
		refuse(verifier, "code.room", part->origin ? part->origin->addr : 0,
		       "this code runs past its padding, into %s",
		       next && next->kind == CHUNK_PREFIX ? "the next function's prefix" :
							    "the code after it");
		part->end = part[1].addr;
		if (part->origin)
			part->origin->state = CHUNK_FAILED;
	}
}

static void claim_part(struct verifier *verifier, struct text_chunk *function, uint64_t addr)
{
	struct text_part *part = part_at(verifier, addr);

	if (!part || part->owner)
		return;
	part->owner = function;
	vec_push(&function->parts, (struct range){ part->addr, part->end });
}

/* A cold part belongs to the function that jumps there, or that a jump there used to lead into. */
static void claim_parts(struct verifier *verifier)
{
	for_each_rewritten(function, verifier)
		vec_push(&function->parts, function->new);
	vec_for_each(ref, &verifier->references)
		if (reference_is_side_entry(verifier, ref))
			claim_part(verifier, chunk_at(verifier, ref->target),
				   reference_read_new(verifier, ref,
						      counterpart(verifier, ref->addr)));
	for_each_rewritten(function, verifier) {
		for (size_t i = 0; i < function->parts.len; i++) {
			struct range range = function->parts.at[i];

			vec_for_range(instr, &verifier->new.code, range.addr, range.end)
				claim_part(verifier, function,
					   version_jump_target(&verifier->new, instr));
		}
	}
}

static bool decodes(const struct version *version, struct range range)
{
	vec_for_range(instr, &version->code, range.addr, range.end)
		if (instr->kind == INSTR_BAD)
			return false;
	return true;
}

static void require_decodable(struct verifier *verifier, struct text_chunk *function)
{
	bool old = decodes(&verifier->old, (struct range){ function->addr, function->end });
	bool new = true;

	vec_for_each(part, &function->parts)
		new = new &&decodes(&verifier->new, *part);
	if (old && new)
		return;
	refuse(verifier, "code.undecodable", function->addr,
	       "changed, and the %s code does not decode", old ? "new" : "old");
	function->state = CHUNK_FAILED;
}

void find_changes(struct verifier *verifier)
{
	AUTO_FREE int *states = xcalloc(verifier->chunks.len, sizeof(*states));

	for (size_t i = 0; i < verifier->chunks.len; i++)
		states[i] = classify(verifier, &verifier->chunks.at[i]);
	vec_for_each(chunk, &verifier->chunks) {
		chunk->state = states[chunk - verifier->chunks.at];
		verifier->result->functions +=
			chunk->kind == CHUNK_FUNCTION && chunk->state != CHUNK_FILLED &&
			(chunk->state != CHUNK_KEPT || chunk_moved(verifier, chunk));
	}
	list_parts(verifier);
	refuse_overlaps(verifier);
	vec_for_each(part, &verifier->parts)
		if (!part->owner || part->owner->state == CHUNK_REWRITTEN)
			version_decode(&verifier->new, verifier->disassembler, part->section,
				       (struct range){ part->addr, part->end });
	claim_parts(verifier);
	for_each_rewritten(function, verifier)
		require_decodable(verifier, function);
}
