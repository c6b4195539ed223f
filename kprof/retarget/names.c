// SPDX-License-Identifier: GPL-2.0-or-later
/* Which function of the new build each of the profile's names stands for. */
#include "kprof/retarget/context.h"
#include "lib/elf/suffix.h"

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
};

/* A part that the compiler split off is other code than the function that it is named after. */
char *name_stem(const char *symbol)
{
	struct suffixes suffixes = suffixes_of(symbol);

	return xasprintf("%.*s%s%s", (int)suffixes.stem_length, symbol,
			 suffixes.is_part ? ".part" : "",
			 symbol[suffixes.hot_length] ? ".cold" : "");
}

/* The "/N" that ends a local's name, or NULL. Go's names have slashes of their own. */
static const char *local_number(const char *name)
{
	const char *last = strrchr(name, '/');

	return last && last[1] && !last[1 + strspn(last + 1, "0123456789")] ? last : NULL;
}

/* A local is "name/N". perf2bolt, which writes no meta file, may also give "name/file/M". */
static char *symbol_of(const struct subject *subject)
{
	const char *name = subject->name, *number = local_number(name);

	if (!number)
		return xstrdup(name);
	return xstrndup(name, subject->profiled ? (size_t)(number - name) : strcspn(name, "/"));
}

static void stems_init(struct stems *stems, const struct carrier *carrier)
{
	size_t count = carrier->old->fdata.names.len;

	*stems = (struct stems){ .next = xcalloc(count, sizeof(*stems->next)) };
	for (size_t i = 0; i < count; i++) {
		size_t *first = strmap_put(&stems->first, carrier->subjects[i].stem);

		stems->next[i] = *first;
		*first = i + 1;
	}
}

static void stems_deinit(struct stems *stems)
{
	strmap_deinit(&stems->first);
	free(stems->next);
}

/* NULL if the profile does not say. */
static char *source_of(const struct subject *subject)
{
	const char *slash = subject->name + strlen(subject->symbol);
	const char *last = local_number(subject->name);
	AUTO_FREE char *named =
		last && last != slash ? xstrndup(slash + 1, last - slash - 1) : NULL;

	if (subject->profiled && subject->profiled->file)
		return xstrdup(subject->profiled->file);
	return named ? xstrdup(basename(named)) : NULL;
}

static unsigned int name_evidence(const struct subject *subject, const struct placed_symbol *placed)
{
	const char *last = local_number(subject->name);

	return (strcmp(subject->symbol, placed->symbol->name) == 0 ? SAME_SUFFIX : 0) |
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

	for (size_t i = 0; i < carrier->old->fdata.names.len; i++) {
		carrier->subjects[i].symbol = symbol_of(&carrier->subjects[i]);
		carrier->subjects[i].stem = name_stem(carrier->subjects[i].symbol);
	}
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
