// SPDX-License-Identifier: GPL-2.0-or-later
/* Decodes all the old text, cuts it into chunks, and finds where each chunk is in the new file. */
#include "kprof/verify/verifier.h"

#define OPCODE_NOP 0x90

/*
 * With retbleed=stuff, patch_dest() in arch/x86/kernel/callthunks.c writes a thunk of at least this
 * size over the one-byte NOPs before a function. Assemblers align with longer NOPs.
 */
#define CALL_THUNK_SIZE 9

struct label {
	uint64_t addr;
	const struct symbol *symbol; /* NULL for the start of an alternative's replacement */
};

struct chunker {
	struct verifier *verifier;
	VEC(struct label) labels; /* by address */
	uint64_t prefix_size;	  /* as the prefix symbols show it, or 0 if there are none */
	const struct section *section;
};

static bool is_prefix_symbol(const struct symbol *symbol)
{
	return starts_with(symbol->name, "__pfx_") || starts_with(symbol->name, "__cfi_");
}

static void find_labels(struct chunker *chunker)
{
	const struct version *old = &chunker->verifier->old;

	vec_for_each(symbol, &old->image->symbols) {
		const struct section *section = version_text_of(old, symbol);

		if (section && section_holds(section, symbol->addr) && symbol->type != STT_SECTION)
			vec_push(&chunker->labels, (struct label){ symbol->addr, symbol });
	}
	vec_for_each(ref, &old->table_refs)
		if (ref->table->id == TABLE_ALTERNATIVES && ref->field == FIELD_TARGET)
			vec_push(&chunker->labels, (struct label){ ref->addr, NULL });
	vec_sort_by_key(&chunker->labels);
}

/* The first label after @addr, at most @limit. */
static uint64_t next_label(const struct chunker *chunker, uint64_t addr, uint64_t limit)
{
	vec_for_range(label, &chunker->labels, addr + 1, limit)
		return label->addr;
	return limit;
}

/* A __cfi_ symbol may cover only the type hash, so a prefix is measured up to its function. */
static void measure_prefixes(struct chunker *chunker)
{
	vec_for_each(prefix, &chunker->labels) {
		if (!prefix->symbol || !is_prefix_symbol(prefix->symbol))
			continue;

		uint64_t entry = next_label(chunker, prefix->addr, NOWHERE - 1);

		vec_for_range(label, &chunker->labels, entry, entry + 1)
			if (label->symbol &&
			    !strcmp(label->symbol->name, prefix->symbol->name + strlen("__cfi_")))
				chunker->prefix_size =
					MAX(chunker->prefix_size, entry - prefix->addr);
	}
}

/* An instruction starts at every label, which also puts the sweep right again after data. */
static void decode(struct chunker *chunker, struct range range)
{
	struct verifier *verifier = chunker->verifier;

	while (range.addr < range.end) {
		uint64_t end = next_label(chunker, range.addr, range.end);

		version_decode(&verifier->old, verifier->disassembler, chunker->section,
			       (struct range){ range.addr, end });
		range.addr = end;
	}
}

static void add_chunk(struct chunker *chunker, struct range range, const struct symbol *symbol,
		      int kind)
{
	if (range.addr < range.end)
		vec_push(&chunker->verifier->chunks,
			 (struct text_chunk){ .addr = range.addr,
					      .end = range.end,
					      .symbol = symbol,
					      .section = chunker->section,
					      .kind = kind });
}

/*
 * Adds the NOPs at the end of @padding as the prefix of the code after them. Not every prefix has
 * a symbol: Clang gives none to a function without a type hash. NOPs too few for a thunk only align
 * code that has no prefix, such as a cold part of GCC's.
 */
static void add_prefix(struct chunker *chunker, struct range padding)
{
	const struct version *old = &chunker->verifier->old;
	uint64_t start = padding.end;

	while (start > padding.addr) {
		const struct instr *nop = version_instr_covering(old, start - 1);

		if (!nop || nop->kind != INSTR_NOP ||
		    (chunker->prefix_size ? padding.end - start >= chunker->prefix_size :
					    nop->bytes[0] != OPCODE_NOP))
			break;
		start = nop->addr;
	}
	if (padding.end - start >= CALL_THUNK_SIZE)
		add_chunk(chunker, (struct range){ start, padding.end }, NULL, CHUNK_PREFIX);
}

/* Megabytes of int3 align some parts of the text. Past the first few, they need no decoding. */
static uint64_t before_int3_fill(const struct section *section, struct range range)
{
	const uint64_t longest_operands = 15;
	uint64_t end = range.end;

	while (end > range.addr && section->data[end - 1 - section->addr] == OPCODE_INT3)
		end--;
	return MIN(range.end, end + longest_operands);
}

/* Adds what is not padding between two sized symbols. Returns the padding that is left at the end.
 */
static struct range cut_unnamed(struct chunker *chunker, struct range range)
{
	struct range code = { range.addr, range.addr };

	for (uint64_t addr = range.addr; addr < range.end;) {
		struct range labelled = { addr, next_label(chunker, addr, range.end) };

		decode(chunker,
		       (struct range){ addr, before_int3_fill(chunker->section, labelled) });
		addr = labelled.end;
	}
	vec_for_range(instr, &chunker->verifier->old.code, range.addr, range.end) {
		if (instr_is_padding(instr))
			continue;
		if (code.addr == code.end)
			code.addr = instr->addr;
		code.end = instr_end(instr);
	}
	add_prefix(chunker, (struct range){ range.addr, code.addr });
	add_chunk(chunker, code, NULL, CHUNK_OTHER);
	return (struct range){ code.end, range.end };
}

static uint64_t symbol_end(const struct section *section, const struct symbol *symbol)
{
	return symbol->addr + MIN(symbol->size, section->addr + section->size - symbol->addr);
}

/* Adds the chunk that starts with the sized symbol at @first, and all symbols that overlap it. */
static uint64_t cut_named(struct chunker *chunker, uint64_t start, const struct label *first)
{
	const struct symbol *symbol = first->symbol;
	struct range range = { first->addr, symbol_end(chunker->section, symbol) };

	vec_for_range(label, &chunker->labels, range.addr, range.end) {
		const struct symbol *other = label->symbol;

		if (!other)
			continue;
		range.end = MAX(range.end, symbol_end(chunker->section, other));
		if (other->addr == range.addr &&
		    (other->size > symbol->size ||
		     (other->size == symbol->size && symbol->type != STT_FUNC)))
			symbol = other;
	}

	struct range padding = cut_unnamed(chunker, (struct range){ start, range.addr });
	bool is_function = symbol->type == STT_FUNC && symbol->size == range_size(range);

	if (is_prefix_symbol(symbol)) {
		add_chunk(chunker, range, symbol, CHUNK_PREFIX);
	} else {
		add_prefix(chunker, padding);
		add_chunk(chunker, range, symbol, is_function ? CHUNK_FUNCTION : CHUNK_OTHER);
	}
	decode(chunker, range);
	return range.end;
}

static void cut_section(struct chunker *chunker, const struct section *section)
{
	uint64_t done = section->addr, end = section->addr + section->size;

	chunker->section = section;
	vec_for_range(label, &chunker->labels, section->addr, end)
		if (label->addr >= done && label->symbol && label->symbol->size)
			done = cut_named(chunker, done, label);
	cut_unnamed(chunker, (struct range){ done, end });
}

static void put(struct text_chunk *chunk, const struct section *section, uint64_t addr,
		uint64_t size)
{
	if (section && section_is_text(section) && size &&
	    range_fits(addr - section->addr, size, section->size)) {
		chunk->new = (struct range){ addr, addr + size };
		chunk->new_section = section;
	}
}

/* Puts @chunk at the same distance from the counterpart of @anchor, if that symbol has one. */
static void put_by_symbol(const struct verifier *verifier, struct text_chunk *chunk,
			  const struct symbol *anchor)
{
	const struct symbol *new = symbol_counterpart(verifier, anchor);

	if (new)
		put(chunk, version_text_of(&verifier->new, new),
		    new->addr - (anchor->addr - chunk->addr),
		    chunk->kind == CHUNK_FUNCTION ? new->size : chunk->end - chunk->addr);
}

/*
 * Code with no symbol has stayed where it was, or has gone with the chunk after it. This only
 * chooses the place to look at: the bytes there are compared like any others.
 */
static void put_by_neighbour(const struct verifier *verifier, struct text_chunk *chunk)
{
	const struct section *section = section_counterpart(verifier, chunk->section);
	const struct text_chunk *next = chunk_after(verifier, chunk);
	uint64_t offset = chunk->addr - chunk->section->addr, size = chunk->end - chunk->addr;

	if (section)
		put(chunk, section, section->addr + offset, size);

	bool stayed =
		section && chunk->new_section && chunk->kind != CHUNK_PREFIX &&
		memcmp(section->data + offset, chunk->section->data + offset, MIN(size, 5)) == 0;

	if (!stayed && next)
		put(chunk, next->new_section, next->new.addr - (next->addr - chunk->addr), size);
}

static void locate(const struct chunker *chunker, struct text_chunk *chunk)
{
	if (chunk->symbol)
		return put_by_symbol(chunker->verifier, chunk, chunk->symbol);
	vec_for_range(label, &chunker->labels, chunk->addr, chunk->end)
		if (label->symbol && !symbol_is_bound(label->symbol))
			return put_by_symbol(chunker->verifier, chunk, label->symbol);
	put_by_neighbour(chunker->verifier, chunk);
}

static struct error *cut_sections(struct chunker *chunker)
{
	const struct image *image = chunker->verifier->old.image;
	AUTO_VEC VEC(struct text_section {
		uint64_t addr;
		const struct section *section;
	}) sections = { 0 };
	uint64_t done = 0;

	vec_for_each(section, &image->sections)
		if (section_is_text(section) && section->size)
			vec_push(&sections, (struct text_section){ section->addr, section });
	vec_sort_by_key(&sections);
	vec_for_each(text, &sections) {
		if (text->addr < done)
			return error_failed("%s: section %s overlaps other code", image->path,
					    text->section->name);
		cut_section(chunker, text->section);
		done = text->addr + text->section->size;
	}
	return NULL;
}

struct error *find_chunks(struct verifier *verifier)
{
	struct chunker chunker = { .verifier = verifier };

	find_labels(&chunker);
	measure_prefixes(&chunker);

	struct error *error = cut_sections(&chunker);

	for (size_t i = verifier->chunks.len; i--;)
		locate(&chunker, &verifier->chunks.at[i]);
	vec_free(&chunker.labels);
	return error;
}
