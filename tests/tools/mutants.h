/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the two mutation testers share: seeded choices, damaged copies and the counts. */
#pragma once

#include <stdio.h>

#include "kprof/object/kernel.h"
#include "lib/base/cursor.h"

struct kind_count {
	char *name;
	size_t caught, exempt, missed;
};

struct mutants {
	const struct object *original;
	uint64_t random;
	uint8_t *bytes; /* the copy that is being damaged */
	VEC(struct kind_count) counts;
};

/* What a mutation made of the copy. */
enum mutation {
	NOT_APPLICABLE,
	DAMAGED,
	EXEMPT, /* the result is, or cannot be told from, a sound file */
};

static inline void must(struct error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", error->message);
		_Exit(2);
	}
}

/* A number below @limit, from splitmix64. */
static inline uint64_t pick(struct mutants *mutants, uint64_t limit)
{
	uint64_t value = mutants->random += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return limit ? (value ^ value >> 31) % limit : 0;
}

static inline void start_mutant(struct mutants *mutants)
{
	free(mutants->bytes);
	mutants->bytes =
		xmemdup(mutants->original->image.file.data, mutants->original->image.file.size);
}

static inline uint8_t *mutant_at(struct mutants *mutants, uint64_t addr)
{
	const struct image *image = &mutants->original->image;

	return mutants->bytes + (image_bytes(image, addr, 1) - image->file.data);
}

/* A field of the copy's Elf64_Sym for @symbol. */
static inline uint8_t *mutant_symbol(struct mutants *mutants, const struct symbol *symbol,
				     size_t field)
{
	const struct image *image = &mutants->original->image;

	return mutants->bytes + image->symtab->offset +
	       (symbol - image->symbols.at) * sizeof(Elf64_Sym) + field;
}

static inline void add_to_u64(uint8_t *field, int64_t amount)
{
	store_u64(field, load_u64(field) + amount);
}

static inline void add_to_u32(uint8_t *field, int64_t amount)
{
	store_u32(field, load_u32(field) + amount);
}

static inline void open_mutant(struct mutants *mutants, struct object *mutant)
{
	*mutant = (struct object){ 0 };
	must(image_adopt(&mutant->image, "mutant", mutants->bytes,
			 mutants->original->image.file.size));
	mutants->bytes = NULL;
	must(kernel_load(mutant));
}

/* A mutant that is caught counts as caught even if it could have been excused. */
static inline void score(struct mutants *mutants, const char *name, enum mutation mutation,
			 bool caught)
{
	struct kind_count *count = NULL;

	vec_for_each(known, &mutants->counts)
		if (strcmp(known->name, name) == 0)
			count = known;
	if (!count) {
		vec_push(&mutants->counts, (struct kind_count){ .name = xstrdup(name) });
		count = vec_last(&mutants->counts);
	}
	count->caught += caught;
	count->exempt += !caught && mutation == EXEMPT;
	count->missed += !caught && mutation != EXEMPT;
}

/* Prints the counts, frees all, and returns the exit status. */
static inline int finish_mutants(struct mutants *mutants)
{
	struct kind_count total = { 0 };

	vec_for_each(count, &mutants->counts) {
		printf("%-48s %5zu caught %4zu exempt %4zu missed\n", count->name, count->caught,
		       count->exempt, count->missed);
		total.caught += count->caught;
		total.exempt += count->exempt;
		total.missed += count->missed;
		free(count->name);
	}
	printf("total: %zu caught, %zu exempt, %zu missed\n", total.caught, total.exempt,
	       total.missed);
	vec_free(&mutants->counts);
	free(mutants->bytes);
	return total.missed != 0;
}
