// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/autofdo.h"

/* Link-time optimisation and partial inlining add these, and Clang looks a function up without. */
static size_t canonical_length(const char *name)
{
	static const char *const suffixes[] = { ".llvm.", ".part." };
	size_t length = strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		const char *dot = memrchr(name, '.', length);
		size_t word = strlen(suffixes[i]) - 1;

		if (dot && (size_t)(dot - name) >= word && starts_with(dot - word, suffixes[i]))
			length = dot - word - name;
	}
	return length;
}

/* The name comes last. In the text a space or a line's end would end it, so those become '_'. */
static char *key_for(const struct autofdo_function *caller, uint64_t place, const char *name)
{
	char *key = xasprintf("%p/%" PRIx64 "/%.*s", (const void *)caller, place,
			      (int)canonical_length(name), name);

	for (char *at = key; *at; at++)
		if ((unsigned char)*at <= ' ')
			*at = '_';
	return key;
}

struct autofdo_function *autofdo_find(const struct autofdo_profile *profile, const char *name)
{
	AUTO_FREE char *key = key_for(&profile->root, 0, name);
	const size_t *known = strmap_get(&profile->index, key);

	return known ? profile->all.at[*known] : NULL;
}

struct autofdo_function *autofdo_inlinee(struct autofdo_profile *profile,
					 struct autofdo_function *caller, uint64_t place,
					 const char *name)
{
	AUTO_FREE char *key = key_for(caller, place, name);
	const size_t *known = strmap_get(&profile->index, key);

	if (known)
		return profile->all.at[*known];

	struct autofdo_function *function = xcalloc(1, sizeof(*function));

	function->place = place;
	function->key = xstrdup(key);
	function->name = strchr(strchr(function->key, '/') + 1, '/') + 1;
	*strmap_put(&profile->index, function->key) = profile->all.len;
	vec_push(&profile->all, function);
	vec_push(&caller->inlinees, function);
	return function;
}

static int compare_by_place(const void *left, const void *right)
{
	const struct autofdo_function *a = *(struct autofdo_function *const *)left;
	const struct autofdo_function *b = *(struct autofdo_function *const *)right;

	return COMPARE(a->place, b->place) ?: strcmp(a->name, b->name);
}

static int compare_by_total(const void *left, const void *right)
{
	const struct autofdo_function *a = *(struct autofdo_function *const *)left;
	const struct autofdo_function *b = *(struct autofdo_function *const *)right;

	return COMPARE(b->total, a->total) ?: strcmp(a->name, b->name);
}

static const char *callee_name(const struct autofdo_count *count)
{
	return count->callee ? count->callee->name : "";
}

static int compare_counts(const void *left, const void *right)
{
	const struct autofdo_count *a = left, *b = right;

	return COMPARE(a->place, b->place) ?: strcmp(callee_name(a), callee_name(b));
}

/* A place ran as often as its busiest instruction. Calls add up. */
static void combine_counts(struct autofdo_function *function)
{
	size_t kept = 0;

	vec_sort(&function->counts, compare_counts);
	vec_for_each(count, &function->counts) {
		struct autofdo_count *last = kept ? &function->counts.at[kept - 1] : NULL;

		if (!last || compare_counts(last, count))
			function->counts.at[kept++] = *count;
		else
			last->count = last->callee ? last->count + count->count :
						     MAX(last->count, count->count);
	}
	function->counts.len = kept;
}

static void write_place(FILE *stream, int depth, uint64_t place)
{
	fprintf(stream, "%*s%" PRIu64, depth, "", place >> 32);
	if ((uint32_t)place)
		fprintf(stream, ".%" PRIu32, (uint32_t)place);
	fputs(": ", stream);
}

/* Writes the line for the place of @first, and returns the first count of the next place. */
static const struct autofdo_count *write_line(FILE *stream, int depth,
					      const struct autofdo_count *first,
					      const struct autofdo_count *end)
{
	const struct autofdo_count *next = first;
	uint64_t runs = 0, calls = 0;

	for (; next < end && next->place == first->place; next++)
		*(next->callee ? &calls : &runs) += next->count;
	write_place(stream, depth, first->place);
	/* As in llvm-profgen, only a function's own lines are raised to the sum of their calls. */
	fprintf(stream, "%" PRIu64, depth == 1 ? MAX(runs, calls) : runs);
	for (; first < next; first++)
		if (first->callee)
			fprintf(stream, " %s:%" PRIu64, first->callee->name, first->count);
	fputc('\n', stream);
	return next;
}

static void write_body(FILE *stream, int depth, struct autofdo_function *function)
{
	combine_counts(function);
	for (const struct autofdo_count *count = function->counts.at;
	     count && count < function->counts.at + function->counts.len;)
		count = write_line(stream, depth, count,
				   function->counts.at + function->counts.len);
	vec_sort(&function->inlinees, compare_by_place);
	vec_for_each(inlinee, &function->inlinees) {
		write_place(stream, depth, (*inlinee)->place);
		fprintf(stream, "%s:%" PRIu64 "\n", (*inlinee)->name, (*inlinee)->total);
		write_body(stream, depth + 1, *inlinee);
	}
}

void autofdo_write(struct autofdo_profile *profile, FILE *stream)
{
	vec_sort(&profile->root.inlinees, compare_by_total);
	vec_for_each(function, &profile->root.inlinees) {
		fprintf(stream, "%s:%" PRIu64 ":%" PRIu64 "\n", (*function)->name,
			(*function)->total, (*function)->head);
		write_body(stream, 1, *function);
	}
}

void autofdo_deinit(struct autofdo_profile *profile)
{
	vec_for_each(function, &profile->all) {
		free((*function)->key);
		vec_free(&(*function)->counts);
		vec_free(&(*function)->inlinees);
		free(*function);
	}
	vec_free(&profile->all);
	vec_free(&profile->root.inlinees);
	strmap_deinit(&profile->index);
}
