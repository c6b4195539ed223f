/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps of converting one input. */
#pragma once

#include "kprof/convert/convert.h"
#include "kprof/convert/edges.h"
#include "kprof/profile/prefix.h"
#include "kprof/profile/target.h"

/* What all inputs show of a binary's code, for an AutoFDO profile. */
struct executed_code {
	code_run_vec runs;
	edge_vec calls; /* branches of any kind to a function's entry */
};

/* A binary, with what is loaded while the first input is read. */
struct convert_binary {
	struct object object;
	struct image debug; /* of a stripped module, if it was found */
	struct prefixes prefixes;
	struct executed_code executed;
};

/* What one recording shows of one of the kernel's modules. */
struct sampled_module {
	char *name;
	struct recorded_id id;
	struct branch_counts counts; /* with the start of its text at MODULE_BASE */
};

/* One input, and one binary that it is converted for. */
struct convert_ctx {
	const struct convert_options *options;
	const struct object *binary;
	uint64_t base;			 /* from profile_code_base() */
	const struct prefixes *prefixes; /* of a kernel; set before the counts are resolved */
	struct conversion *conversion;
	struct profile *profile;	/* of @binary */
	struct executed_code *executed; /* of @binary */
	struct input_summary *summary;
	uint64_t samples_left;
	struct branch_counts counts;
	struct branch_stats stats;

	/* For a kernel, with --modules. */
	VEC(struct sampled_module) modules; /* by address */
	char *release;			    /* that the recording states, or NULL */
};

/* The modules that --modules names. Each is opened when a recording first shows that it ran. */
struct module_set {
	text_vec files;
	text_vec debug_files; /* the installed ones, which are listed when one is first needed */
	bool listed_debug_files;
	VEC(struct opened_module *) opened;
};

/* Loads the symbols, the sites and the prefixes. */
void binary_load(struct convert_binary *binary);
void binary_deinit(struct convert_binary *binary);

/* Either of these fills in the counts and the summary. */
MUST_CHECK struct error *collect_recording(struct convert_ctx *ctx, const char *path);
MUST_CHECK struct error *collect_preaggregated(struct convert_ctx *ctx, const char *path);
/* For a restored binary: translates the counts from the rewritten code to the original. */
void translate_counts(struct convert_ctx *ctx);
/* Adds the counts to the profile. If too many do not match the code, it refuses and adds none. */
MUST_CHECK struct error *resolve_counts(struct convert_ctx *ctx);

/* In place of edge_writer_add(), for a program with BOLT's address translation table. */
void bolted_add_edges(struct convert_ctx *ctx, const edge_vec *edges);

MUST_CHECK struct error *autofdo_require_dwarf(const struct convert_binary *binary);
/* Adds what @binary executed to @profile. */
MUST_CHECK struct error *autofdo_add(struct autofdo_profile *profile,
				     struct convert_binary *binary);

/* If @module is stripped, gives it the symbols of its debug file. Call it before binary_load(). */
MUST_CHECK struct error *module_use_debug_file(struct module_set *set, const char *root,
					       struct convert_binary *module);
/* For a module: turns the addresses that lie past the end of its text into unknown ones. */
void module_bound_counts(struct convert_ctx *ctx);
/*
 * Adds @ctx->modules to their profiles. A module that cannot be converted is left out. The warnings
 * and the undecoded functions go to @notes, so that the kernel can be resolved meanwhile.
 */
void modules_convert(struct module_set *set, const struct convert_ctx *ctx,
		     struct conversion *notes);
/* Adds them to the AutoFDO profile, but for those that lack the debug information. */
void modules_add_autofdo(struct module_set *set, struct conversion *conversion);
/* Moves their profiles into that of the kernel, and notes their files. */
void modules_finish(struct module_set *set, struct conversion *conversion);
void module_set_deinit(struct module_set *set);

/* Each refuses a recording of another binary, and notes how it was matched and any KASLR slide. */
MUST_CHECK struct error *identify_kernel(struct convert_ctx *ctx,
					 const struct recording *recording);
MUST_CHECK struct error *identify_program(struct convert_ctx *ctx,
					  const struct recording *recording);
/* It also finds the binary among the recording's modules. */
MUST_CHECK struct error *identify_module(struct convert_ctx *ctx, const struct recording *recording,
					 const struct module_map **found);
/*
 * Refuses a file of another build than the module that was recorded, unless @options ignore that.
 * @id and the kernel's @release are the recording's, and each may be NULL.
 */
MUST_CHECK struct error *check_module_build(const struct convert_options *options,
					    const struct image *image, const struct recorded_id *id,
					    const char *release, struct input_summary *summary);
/* Whether a mapped @object is taken for the program or library that is being profiled. */
bool is_program(const struct convert_ctx *ctx, const struct recording *recording,
		const struct mapped_file *object);

#define convert_warn(ctx, ...) vec_push(&(ctx)->conversion->warnings, xasprintf(__VA_ARGS__))
#define UNCONFIRMED_FILE \
	"%s: no build-id confirms %s; going by its name and how well it matches the code"
