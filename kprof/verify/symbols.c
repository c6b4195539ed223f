// SPDX-License-Identifier: GPL-2.0-or-later
/* Pairs the symbols by name, and checks that each still names the same thing. */
#include "kprof/verify/verifier.h"
#include "lib/base/text.h"

bool symbol_is_bound(const struct symbol *symbol)
{
	const char *name = symbol->name;

	return !symbol->size && symbol->type == STT_NOTYPE && name[0] == '_' &&
	       (ends_with(name, "_start") || ends_with(name, "_end") || ends_with(name, "text"));
}

/* The nth symbol of a name is paired with the nth of that name, in the order of the tables. */
void pair_symbols(struct verifier *verifier)
{
	const struct image *old = verifier->old.image, *new = verifier->new.image;
	/* A chain of the unpaired new symbols of each name. A link is an index plus one. */
	CLEANUP(strmap_deinit) struct strmap first = { 0 };
	AUTO_FREE size_t *next = xcalloc(new->symbols.len, sizeof(*next));
	AUTO_FREE bool *paired = xcalloc(new->symbols.len, sizeof(*paired));

	strmap_reserve(&first, new->symbols.len);
	for (size_t i = new->symbols.len; i--;) {
		if (new->symbols.at[i].type == STT_SECTION)
			continue;

		size_t *head = strmap_put(&first, new->symbols.at[i].name);

		next[i] = *head;
		*head = i + 1;
	}
	verifier->symbols = xcalloc(old->symbols.len, sizeof(const struct symbol *));
	for (size_t i = 0; i < old->symbols.len; i++) {
		size_t *head = strmap_put(&first, old->symbols.at[i].name);

		if (!*head || old->symbols.at[i].type == STT_SECTION)
			continue;
		verifier->symbols[i] = &new->symbols.at[*head - 1];
		paired[*head - 1] = true;
		*head = next[*head - 1];
	}
	for (size_t i = 0; i < new->symbols.len; i++)
		if (!paired[i] && new->symbols.at[i].type != STT_SECTION)
			vec_push(&verifier->added_symbols, &new->symbols.at[i]);
}

static const struct section *defining_section(const struct image *image,
					      const struct symbol *symbol)
{
	bool defined = symbol->section != SHN_UNDEF && symbol->section < image->sections.len;

	return defined ? &image->sections.at[symbol->section] : NULL;
}

static uint8_t visibility(const struct image *image, const struct symbol *symbol)
{
	size_t index = symbol - image->symbols.at;

	return image->symtab->data[index * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_other)];
}

static bool keeps_offset(const struct verifier *verifier, const struct symbol *old,
			 const struct symbol *new)
{
	const struct section *was = defining_section(verifier->old.image, old);
	const struct section *is = defining_section(verifier->new.image, new);

	if (was)
		return is && is == section_counterpart(verifier, was) &&
		       new->addr - is->addr == old->addr - was->addr;
	/* module_place() makes up the addresses of undefined symbols. */
	return new->section == old->section &&
	       (new->addr == old->addr ||
		(old->section == SHN_UNDEF && !version_is_linked(&verifier->old)));
}

/* Whether a bound is as far past the end of the code before it as it was. */
static bool follows_code_before(const struct verifier *verifier, const struct symbol *old,
				const struct symbol *new)
{
	const struct text_chunk *before = vec_floor(&verifier->chunks, old->addr - 1);

	return before && before->end <= old->addr &&
	       before->new_section == version_text_of(&verifier->new, new) &&
	       new->addr - before->new.end ==
		       old->addr - before->end &&chunk_moved(verifier, before);
}

/*
 * A symbol in text goes with the byte that it names. A bound may instead stay, or go with the code
 * that it ends. placement.c sees to it that the ranges keep their members.
 */
static bool names_counterpart(const struct verifier *verifier, const struct symbol *old,
			      const struct symbol *new)
{
	const struct section *was = version_text_of(&verifier->old, old);
	const struct section *is = version_text_of(&verifier->new, new);
	const struct text_chunk *chunk = chunk_at(verifier, old->addr);

	if (!was || !is)
		return keeps_offset(verifier, old, new);
	if (old->addr == was->addr + was->size && is == section_counterpart(verifier, was) &&
	    new->addr == is->addr + is->size)
		return true;
	if (!section_holds(was, old->addr) || (chunk && chunk->state == CHUNK_FILLED))
		return keeps_offset(verifier, old, new);
	if (symbol_is_bound(old) &&
	    (keeps_offset(verifier, old, new) || follows_code_before(verifier, old, new)))
		return true;
	return section_holds(is, new->addr) && new->addr == counterpart(verifier, old->addr);
}

/* The names of a whole function follow its size. */
static uint64_t expected_size(const struct verifier *verifier, const struct symbol *old)
{
	const struct text_chunk *chunk = vec_find(&verifier->chunks, old->addr);

	if (chunk && version_text_of(&verifier->old, old) && old->size == chunk->end - chunk->addr)
		return range_size(chunk->new);
	return old->size;
}

static void compare(struct verifier *verifier, const struct symbol *old)
{
	const struct symbol *new = symbol_counterpart(verifier, old);
	bool in_text = version_text_of(&verifier->old, old);
	uint64_t addr = in_text ? old->addr : 0;

	if (in_text && rewritten_around(verifier, old->addr))
		refuse(verifier, "code.referenced", addr,
		       "symbol %s lies within a function that has changed", old->name);
	else if (!new || new->type != old->type || new->bind != old->bind ||
		 visibility(verifier->new.image, new) != visibility(verifier->old.image, old) ||
		 new->size != expected_size(verifier, old) ||
		 !names_counterpart(verifier, old, new))
		refuse(verifier, "file.symbols", addr,
		       "symbol %s is gone or has another address, size or type", old->name);
}

/* scripts/kallsyms.c has stored the address of every symbol, in a table that has no relocations. */
static void check_kallsyms(struct verifier *verifier)
{
	if (!version_is_linked(&verifier->old) ||
	    !image_symbol(verifier->old.image, "kallsyms_names"))
		return;
	vec_for_each(chunk, &verifier->chunks)
		if (chunk->symbol && chunk_moved(verifier, chunk))
			refuse(verifier, "file.symbols", chunk->addr,
			       "symbol %s moved, and kallsyms still has its old address",
			       chunk->symbol->name);
	vec_for_each(part, &verifier->parts)
		if (!part->origin)
			refuse(verifier, "file.symbols", 0,
			       "symbol %s is new, so kallsyms lacks it", part->symbol->name);
}

/*
 * A live patch picks among the kernel's symbols of one name by the order of their addresses. See
 * klp_find_object_symbol() in kernel/livepatch/core.c. Linux 6.1 cuts the names at ".llvm.".
 */
static void check_namesakes(struct verifier *verifier)
{
	const struct image *image = verifier->old.image;
	CLEANUP(strmap_deinit) struct strmap uses = { 0 };
	CLEANUP(texts_free) text_vec names = { 0 };

	if (!image_symbol(image, "klp_enable_patch"))
		return;
	vec_for_each(symbol, &image->symbols) {
		const char *suffix = strstr(symbol->name, ".llvm.");

		vec_push(&names, suffix ? xstrndup(symbol->name, suffix - symbol->name) :
					  xstrdup(symbol->name));
		*strmap_put(&uses, *vec_last(&names)) += defining_section(image, symbol) != NULL;
	}
	vec_for_each(symbol, &image->symbols) {
		const struct text_chunk *chunk = vec_find(&verifier->chunks, symbol->addr);

		if (chunk && chunk->kind == CHUNK_FUNCTION && symbol->type == STT_FUNC &&
		    chunk_moved(verifier, chunk) && *strmap_get(&uses, names.at[symbol->index]) > 1)
			refuse(verifier, "code.namesake", symbol->addr,
			       "moved, though live patches tell it from another %s by their order",
			       symbol->name);
	}
}

/* Relocations count from these. objcopy adds and drops them, so they are not paired. */
static void check_section_symbols(struct verifier *verifier)
{
	vec_for_each(symbol, &verifier->new.image->symbols) {
		const struct section *section = defining_section(verifier->new.image, symbol);

		if (symbol->type == STT_SECTION && (!section || symbol->addr != section->addr ||
						    symbol->size || symbol->bind != STB_LOCAL))
			refuse(verifier, "file.symbols", 0,
			       "a section's symbol does not name the start of a section");
	}
}

void verify_symbols(struct verifier *verifier)
{
	vec_for_each(symbol, &verifier->old.image->symbols)
		if (symbol->type != STT_SECTION)
			compare(verifier, symbol);
	vec_for_each(added, &verifier->added_symbols) {
		const struct text_part *part = vec_find(&verifier->parts, (*added)->addr);

		if (!part || part->symbol != *added)
			refuse(verifier, "file.symbols", 0, "symbol %s is new", (*added)->name);
	}
	check_section_symbols(verifier);
	check_kallsyms(verifier);
	check_namesakes(verifier);
}
