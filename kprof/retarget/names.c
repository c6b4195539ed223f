// SPDX-License-Identifier: GPL-2.0-or-later
/* Which function of the new build each of the profile's names stands for. */
#include "kprof/retarget/carrier.h"
#include "lib/base/text.h"

/* Evidence, the weakest first. Each outweighs all that is weaker. */
enum {
	SAME_NUMBER = 1,
	SAME_SUFFIX = 2,
	LINES_FIT = 4,
	SAME_CODE = 8,
	SAME_FILE = 16,
};

struct pairing {
	uint64_t rank; /* the best is the least */
	struct subject *subject;
	size_t symbol; /* an index into functions.symbols */
	bool same_code;
};

typedef VEC(struct pairing) pairings;

/* The subjects that share a stem, as a chain. All indexes are plus 1. */
struct stems {
	struct strmap first;
	size_t *next;
	text_vec owned;
};

/* A part that the compiler split off is other code than the function that it is named after. */
char *name_stem(const char *name)
{
	AUTO_FREE char *symbol = xstrndup(name, strcspn(name, "/"));

	return xasprintf("%.*s%s%s", (int)strcspn(symbol + !!*symbol, ".") + !!*symbol, symbol,
			 strstr(symbol, ".part.") ? ".part" : "",
			 strstr(symbol, ".cold") ? ".cold" : "");
}

static void stems_init(struct stems *stems, const struct carrier *carrier)
{
	size_t count = carrier->old->fdata.names.len;

	*stems = (struct stems){ .next = xcalloc(count, sizeof(*stems->next)) };
	for (size_t i = 0; i < count; i++) {
		vec_push(&stems->owned, name_stem(carrier->subjects[i].name));

		size_t *first = strmap_put(&stems->first, *vec_last(&stems->owned));

		stems->next[i] = *first;
		*first = i + 1;
	}
}

static void stems_deinit(struct stems *stems)
{
	strmap_deinit(&stems->first);
	free(stems->next);
	texts_free(&stems->owned);
}

/* A name is "name", "name/N" or "name/file/M". NULL if the profile does not say. */
static char *source_of(const struct subject *subject)
{
	const char *slash = strchr(subject->name, '/'), *last = strrchr(subject->name, '/');
	AUTO_FREE char *named = last != slash ? xstrndup(slash + 1, last - slash - 1) : NULL;

	if (subject->profiled && subject->profiled->file)
		return xstrdup(subject->profiled->file);
	return named ? xstrdup(basename(named)) : NULL;
}

static unsigned int name_evidence(const struct subject *subject, const struct placed_symbol *placed)
{
	const char *last = strrchr(subject->name, '/');
	AUTO_FREE char *symbol = xstrndup(subject->name, strcspn(subject->name, "/"));

	return (strcmp(symbol, placed->symbol->name) == 0 ? SAME_SUFFIX : 0) |
	       ((last ? strtoull(last + 1, NULL, 10) : 0) == placed->number ? SAME_NUMBER : 0);
}

static unsigned int code_evidence(struct carrier *carrier, const struct subject *subject)
{
	const struct meta_function *profiled = subject->profiled;
	AUTO_VEC new_lines unused = { 0 };

	if (profiled && profiled->size == carrier->code.function->size &&
	    profiled->hash == carrier->code.hash)
		return SAME_CODE;
	return carry_by_offsets(carrier, subject, &unused) ? LINES_FIT : 0;
}

static void list_pairings(struct carrier *carrier, pairings *list)
{
	const struct functions *functions = &carrier->binary.functions;
	CLEANUP(stems_deinit) struct stems stems;

	stems_init(&stems, carrier);
	vec_for_each(placed, &functions->symbols) {
		const struct function *function = vec_find(&functions->list, placed->addr);
		const char *name = placed->symbol->name;
		AUTO_FREE char *stem = function && strchr(name, '.') ? name_stem(name) : NULL;
		const size_t *first =
			function ? strmap_get(&stems.first, stem ? stem : name) : NULL;

		if (!first)
			continue;
		carrier_load(carrier, function);
		for (size_t i = *first; i; i = stems.next[i - 1]) {
			struct subject *subject = &carrier->subjects[i - 1];
			unsigned int evidence =
				name_evidence(subject, placed) | code_evidence(carrier, subject);
			AUTO_FREE char *file = source_of(subject);
			const char *now = symbol_source(placed->symbol);

			if (file && now && strcmp(file, now) == 0)
				evidence |= SAME_FILE;
			else if (file && now && !(evidence & SAME_CODE))
				continue;
			vec_push(list, (struct pairing){ ~evidence, subject,
							 placed - functions->symbols.at,
							 evidence & SAME_CODE });
		}
	}
}

/* Ties go by the order of the names, which the order of the profile's lines must not affect. */
static int compare_pairings(const void *left, const void *right)
{
	const struct pairing *a = left, *b = right;

	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	if (a->symbol != b->symbol)
		return COMPARE(a->symbol, b->symbol);
	return strverscmp(a->subject->name, b->subject->name);
}

void find_functions(struct carrier *carrier)
{
	const struct functions *functions = &carrier->binary.functions;
	AUTO_FREE bool *taken = xcalloc(functions->symbols.len, sizeof(*taken));
	AUTO_VEC pairings list = { 0 };

	list_pairings(carrier, &list);
	vec_sort(&list, compare_pairings);
	vec_for_each(pairing, &list) {
		if (pairing->subject->function || taken[pairing->symbol])
			continue;
		taken[pairing->symbol] = true;
		pairing->subject->function =
			vec_find(&functions->list, functions->symbols.at[pairing->symbol].addr);
		pairing->subject->same_code = pairing->same_code;
	}
}
