// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/verify/verifier.h"

static void verifier_deinit(struct verifier *verifier)
{
	version_close(&verifier->old);
	version_close(&verifier->new);
	disassembler_close(verifier->disassembler);
	free(verifier->sections);
	free(verifier->symbols);
	vec_free(&verifier->added_symbols);
	vec_for_each(chunk, &verifier->chunks)
		vec_free(&chunk->parts);
	vec_free(&verifier->chunks);
	vec_free(&verifier->parts);
	vec_free(&verifier->gaps);
	vec_free(&verifier->references);
}

static struct error *require_sound_original(const struct version *old)
{
	size_t unsorted = orc_first_unsorted(&old->orc.entries);

	TRY(error_remedy(tables_require_sound(&old->tables, old->image),
			 "`kprof check` lists the entries"));
	if (old->orc_error)
		return error_refused("%s", old->orc_error->message);
	if (unsorted)
		return error_remedy(error_refused("%s: ORC entry %zu is out of order",
						  old->image->path, unsorted),
				    "use the vmlinux as it is after scripts/sorttable has run");
	return NULL;
}

/* Finds the counterpart of every section, symbol, run of text and rewritten instruction. */
static struct error *pair(struct verifier *verifier)
{
	pair_sections(verifier);
	pair_symbols(verifier);
	TRY(find_chunks(verifier));
	find_references(verifier);
	find_switch_cases(verifier);
	find_changes(verifier);
	walk_functions(verifier);
	return NULL;
}

static void compare_pairs(struct verifier *verifier)
{
	/* Every byte is explained, and whatever named an instruction names its counterpart. */
	verify_headers(verifier);
	verify_symbols(verifier);
	verify_placement(verifier);
	verify_references(verifier);
	verify_data(verifier);
	verify_tables(verifier);
	verify_relocations(verifier);
	verify_unwind(verifier);

	/* Nothing relies on the old positions without naming them. */
	verify_functions(verifier);
	verify_cold_parts(verifier);
	verify_function_ends(verifier);
	verify_computed_addresses(verifier);

	verify_sweep(verifier);
	verify_code_map(verifier);
}

struct error *verify_images(struct verification *result, const struct image *before,
			    const struct image *after)
{
	CLEANUP(verifier_deinit) struct verifier verifier = { .result = result };

	TRY(disassembler_open(&verifier.disassembler));
	TRY(version_open(&verifier.old, before));
	TRY(version_open(&verifier.new, after));
	TRY(require_sound_original(&verifier.old));
	if (before->type != after->type) {
		refuse(&verifier, "file.segments", 0, "the two are different types of ELF file");
		return NULL;
	}
	TRY(pair(&verifier));
	compare_pairs(&verifier);
	return NULL;
}

void verification_deinit(struct verification *result)
{
	findings_deinit(&result->findings);
}
