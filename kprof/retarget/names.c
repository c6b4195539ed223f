// SPDX-License-Identifier: GPL-2.0-or-later
/* Which function of the new build each of the profile's names stands for. */
#include "kprof/retarget/context.h"
#include "lib/elf/suffix.h"

/* The parts of a score, the weakest first. Each outweighs all the weaker ones together. */
enum {
	SAME_NUMBER = 1,
	SAME_SUFFIX = 2,
	EDGES_MATCH = 4,
	SAME_CODE = 8,
	SAME_FILE = 16,
};

struct pairing {
	uint64_t rank; /* the best is the least */
	struct func_profile *old_func;
	size_t symbol; /* an index into symtab.by_addr */
	bool same_code;
};

typedef VEC(struct pairing) pairings;

/* The old functions that share a base name, as a chain. Each index is stored plus 1. */
struct base_names {
	struct strmap first;
	size_t *next;
};

/*
 * .part and .cold stay, because such a part is different code from the function it is named after.
 */
char *base_name(const char *symbol)
{
	struct suffixes suffixes = name_suffixes(symbol);

	return xasprintf("%.*s%s%s", (int)suffixes.base_length, symbol,
			 suffixes.is_part ? ".part" : "",
			 symbol[suffixes.hot_length] ? ".cold" : "");
}

/* Go's names have slashes of their own. */
const char *local_number(const char *name)
{
	const char *last = strrchr(name, '/');

	return last && last[1] && !last[1 + strspn(last + 1, "0123456789")] ? last : NULL;
}

/* A local is "name/N". perf2bolt, which writes no meta file, may also give "name/file/M". */
static char *plain_name(const struct func_profile *old_func)
{
	const char *name = old_func->name, *number = local_number(name);

	if (!number)
		return xstrdup(name);
	return xstrndup(name, old_func->recorded ? (size_t)(number - name) : strcspn(name, "/"));
}

static void bases_init(struct base_names *bases, const struct retarget_ctx *ctx)
{
	size_t count = ctx->old->fdata.names.len;

	*bases = (struct base_names){ .next = xcalloc(count, sizeof(*bases->next)) };
	for (size_t i = 0; i < count; i++) {
		size_t *first = strmap_put(&bases->first, ctx->names[i].base);

		bases->next[i] = *first;
		*first = i + 1;
	}
}

static void bases_deinit(struct base_names *bases)
{
	strmap_deinit(&bases->first);
	free(bases->next);
}

/* NULL if the profile does not say. */
static char *source_of(const struct func_profile *old_func, const char *plain)
{
	const char *slash = old_func->name + strlen(plain);
	const char *last = local_number(old_func->name);
	AUTO_FREE char *named =
		last && last != slash ? xstrndup(slash + 1, last - slash - 1) : NULL;

	if (old_func->recorded && old_func->recorded->file)
		return xstrdup(old_func->recorded->file);
	return named ? xstrdup(basename(named)) : NULL;
}

static unsigned int name_score(const struct func_profile *old_func, const char *plain,
			       const struct symbol_ref *ref)
{
	const char *last = local_number(old_func->name);

	return (strcmp(plain, ref->symbol->name) == 0 ? SAME_SUFFIX : 0) |
	       ((last ? strtoull(last + 1, NULL, 10) : 0) == ref->number ? SAME_NUMBER : 0);
}

static unsigned int code_score(struct retarget_ctx *ctx, const struct func_profile *old_func)
{
	const struct meta_function *recorded = old_func->recorded;
	AUTO_VEC edge_vec unused = { 0 };

	if (recorded && recorded->size == ctx->func.symbol->size &&
	    recorded->hash == ctx->func.hash)
		return SAME_CODE;
	return remap_by_offsets(ctx, old_func, &unused) ? EDGES_MATCH : 0;
}

static void list_pairings(struct retarget_ctx *ctx, pairings *list)
{
	const struct symtab *symtab = &ctx->binary->symtab;
	CLEANUP(bases_deinit) struct base_names bases;

	bases_init(&bases, ctx);
	vec_for_each(ref, &symtab->by_addr) {
		const struct symbol *function = vec_find(&symtab->functions, ref->addr);
		const char *name = ref->symbol->name;
		AUTO_FREE char *base = function && strchr(name, '.') ? base_name(name) : NULL;
		const size_t *first =
			function ? strmap_get(&bases.first, base ? base : name) : NULL;

		if (!first)
			continue;
		retarget_load(ctx, function);
		for (size_t i = *first; i; i = bases.next[i - 1]) {
			struct func_profile *old_func = &ctx->funcs.at[i - 1];
			const char *plain = ctx->names[i - 1].plain;
			unsigned int score =
				name_score(old_func, plain, ref) | code_score(ctx, old_func);
			AUTO_FREE char *file = source_of(old_func, plain);
			const char *now = symbol_source(ref->symbol);

			if (file && now && strcmp(file, now) == 0)
				score |= SAME_FILE;
			else if (file && now && !(score & SAME_CODE))
				continue;
			vec_push(list, (struct pairing){ ~score, old_func, ref - symtab->by_addr.at,
							 score & SAME_CODE });
		}
	}
}

/* Ties are broken by name, so that the order of the profile's lines does not matter. */
static int compare_pairings(const void *left, const void *right)
{
	const struct pairing *a = left, *b = right;

	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	if (a->symbol != b->symbol)
		return COMPARE(a->symbol, b->symbol);
	return strverscmp(a->old_func->name, b->old_func->name);
}

void find_functions(struct retarget_ctx *ctx)
{
	const struct symtab *symtab = &ctx->binary->symtab;
	AUTO_FREE bool *is_used = xcalloc(symtab->by_addr.len, sizeof(*is_used));
	AUTO_VEC pairings list = { 0 };

	ctx->names = xcalloc(ctx->funcs.len, sizeof(*ctx->names));
	for (size_t i = 0; i < ctx->funcs.len; i++) {
		ctx->names[i].plain = plain_name(&ctx->funcs.at[i]);
		ctx->names[i].base = base_name(ctx->names[i].plain);
	}
	list_pairings(ctx, &list);
	vec_sort(&list, compare_pairings);
	vec_for_each(pairing, &list) {
		if (pairing->old_func->symbol || is_used[pairing->symbol])
			continue;
		is_used[pairing->symbol] = true;
		pairing->old_func->symbol =
			vec_find(&symtab->functions, symtab->by_addr.at[pairing->symbol].addr);
		pairing->old_func->match = pairing->same_code ? CODE_SAME : CODE_DIFFERS;
	}
}
