/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the steps of a verification share. verify.c lists the steps in order. */
#pragma once

#include "kprof/verify/verify.h"
#include "kprof/verify/version.h"

/* The counterpart of something that has none. */
#define NOWHERE UINT64_MAX

/* A run of old text that stays together. Only padding lies between two chunks. */
struct text_chunk {
	uint64_t addr, end;
	const struct symbol *symbol; /* that gives its size, or NULL */
	const struct section *section;
	enum {
		CHUNK_FUNCTION,
		CHUNK_PREFIX, /* the bytes before a function, which the boot may rewrite */
		CHUNK_OTHER,  /* other assembly, data, or code that has lost its symbol */
	} kind;
	enum {
		CHUNK_KEPT, /* the same bytes but for its references, perhaps at another place */
		CHUNK_REWRITTEN, /* a function whose instructions the walk pairs */
		CHUNK_FILLED,	 /* reserved text that now holds a cold part */
		CHUNK_FAILED,	 /* it has a finding, and nothing more can be said of it */
	} state;
	struct range new; /* where it is in the new file, without its cold parts */
	const struct section *new_section;
	range_vec parts; /* of a rewritten function: @new, and then its cold parts */
};

/* A run of new text: the counterpart of a chunk, or a cold part. */
struct text_part {
	uint64_t addr, end;
	const struct symbol *symbol;
	const struct section *section;
	struct text_chunk *origin; /* the chunk that it stands for; NULL for a symbol that is new */
	struct text_chunk
		*owner; /* whose code it holds; NULL for a cold part that nothing leads to */
};

/* The padding between two parts, or between a part and the edge of its section. */
struct text_gap {
	uint64_t addr, end;
	const struct section *section;
	const struct section *old_section; /* NULL if @section is new */
	const struct text_part *after;	   /* the part that it follows, or NULL */
	uint64_t old_addr; /* where the same gap was, or NOWHERE if it is not as it was */
};

/* A field of the old file that names an address: a branch, an operand or a relocation. */
struct reference {
	uint64_t addr; /* of the field */
	uint64_t target;
	uint64_t new_target;		 /* what the field names in the new file, or NOWHERE */
	const struct reloc *reloc;	 /* or NULL */
	struct instr *instr;		 /* that holds the field, or NULL */
	const struct instr *switch_jump; /* if the field is an entry of a switch table: its jump */
	uint8_t width;
	bool relative;
	uint8_t bias; /* a relative field counts from this many bytes past its own address */
};

struct verifier {
	struct version old, new;
	struct verification *result;
	struct disassembler *disassembler;
	/* For each old section and symbol, its counterpart or NULL. */
	const struct section **sections;
	const struct symbol **symbols;
	VEC(const struct symbol *) added_symbols;
	/* These are in the order of their addresses. */
	VEC(struct text_chunk) chunks;
	VEC(struct text_part) parts;
	VEC(struct text_gap) gaps;
	VEC(struct reference) references;
};

#define refuse(verifier, ...) findings_error(&(verifier)->result->findings, __VA_ARGS__)

/* The steps. */

void pair_sections(struct verifier *verifier);
void pair_symbols(struct verifier *verifier);
MUST_CHECK struct error *find_chunks(struct verifier *verifier);
void find_references(struct verifier *verifier);
void find_switch_cases(struct verifier *verifier);
void find_changes(struct verifier *verifier);
void walk_functions(struct verifier *verifier);
void verify_headers(struct verifier *verifier);
void verify_symbols(struct verifier *verifier);
void verify_placement(struct verifier *verifier);
void verify_references(struct verifier *verifier);
void verify_data(struct verifier *verifier);
void verify_functions(struct verifier *verifier);
void verify_cold_parts(struct verifier *verifier);
void verify_function_ends(struct verifier *verifier);
void verify_computed_addresses(struct verifier *verifier);
void verify_tables(struct verifier *verifier);
void verify_relocations(struct verifier *verifier);
void verify_unwind(struct verifier *verifier);
void verify_sweep(struct verifier *verifier);
void verify_code_map(struct verifier *verifier);

/* counterpart.c: from the old file to the new one. */

const struct section *section_counterpart(const struct verifier *verifier,
					  const struct section *old);
const struct symbol *symbol_counterpart(const struct verifier *verifier, const struct symbol *old);
/* Where the byte at the old @addr is now, or NOWHERE. */
uint64_t counterpart(const struct verifier *verifier, uint64_t addr);
/* Whether control that goes to @old and control that goes to @new reach paired instructions. */
bool leads_to_counterpart(const struct verifier *verifier, uint64_t old, uint64_t new);
/* Where the relocated or relative field of @width bytes at the old @addr is now, or NOWHERE. */
uint64_t field_counterpart(const struct verifier *verifier, uint64_t addr, size_t width);
/* The first instruction from @addr on that is no internal jump, or NULL. It marks those jumps. */
struct instr *past_internal_jumps(const struct version *version, uint64_t addr);

struct text_chunk *chunk_at(const struct verifier *verifier, uint64_t addr);
/* The chunk after @chunk in its section, or NULL. */
struct text_chunk *chunk_after(const struct verifier *verifier, const struct text_chunk *chunk);
struct text_part *part_at(const struct verifier *verifier, uint64_t addr);
/* Whether @chunk is in another section than it was, or at another offset. */
bool chunk_moved(const struct verifier *verifier, const struct text_chunk *chunk);
/* The rewritten function that holds the old @addr past its first byte, or NULL. */
struct text_chunk *rewritten_around(const struct verifier *verifier, uint64_t addr);
/* Whether the new @addr is in one of the parts of @function, past its entry. */
bool is_within_new(const struct verifier *verifier, const struct text_chunk *function,
		   uint64_t addr);
/* The address at which to report the new @addr: the same offset of the old function. */
uint64_t report_address(const struct verifier *verifier, uint64_t addr);
/* "name+0x12" for an old address. The caller frees it. */
char *describe_old(const struct verifier *verifier, uint64_t addr);

#define for_each_rewritten(function, verifier)      \
	vec_for_each(function, &(verifier)->chunks) \
		if ((function)->state == CHUNK_REWRITTEN)

#define for_each_new_instr(instr, verifier, function) \
	vec_for_each(part_, &(function)->parts)       \
		vec_for_range(instr, &(verifier)->new.code, part_->addr, part_->end)

/* What other steps need of these files. */

/* symbols.c: whether a symbol only marks an edge of some range of text, as _stext does. */
bool symbol_is_bound(const struct symbol *symbol);
/* changes.c: whether @symbol is named as a cold part is: NAME.cold or NAME.cold.N. */
bool symbol_is_cold_part(const struct symbol *symbol);
/* placement.c: whether a gap is where it was, and follows code that was not rewritten. */
bool gap_is_untouched(const struct text_gap *gap);
/* references.c: whether control goes to the target, by a direct jump or by a switch table. */
bool reference_is_jump(const struct reference *ref);
/* references.c: whether the field is such a jump into a rewritten function, from unchanged bytes.
 */
bool reference_is_side_entry(const struct verifier *verifier, const struct reference *ref);
/* references.c: what the field names if it lies at @addr of the new file, or NOWHERE. */
uint64_t reference_read_new(const struct verifier *verifier, const struct reference *ref,
			    uint64_t addr);
/* references.c: what a field with this old @target and this relocation, or none, must name now. */
uint64_t expected_target(const struct verifier *verifier, uint64_t target,
			 const struct reloc *reloc);
/* references.c: whether the target goes with the relocation's symbol and names no instruction. */
bool target_follows_symbol(const struct verifier *verifier, uint64_t target,
			   const struct reloc *reloc);
/* tables.c: whether the field at the old @addr is one that tables.c or unwind.c compares. */
bool is_table_field(const struct verifier *verifier, uint64_t addr);
/* tables.c: whether the old @addr is in ORC, or in a table that the build sorts after the link. */
bool is_sorted_data(const struct verifier *verifier, uint64_t addr);
