/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One of the two files, as it is read before anything is compared. */
#pragma once

#include "arch/x86/relocs.h"
#include "kprof/verify/decode.h"
#include "orc/orc.h"
#include "sections/table.h"

/* An address that a table's entry names. */
struct table_ref {
	uint64_t addr;
	const struct table *table;
	uint32_t index;
	int field;
};

/* A symbol that the kernel gives a meaning to when a branch leads there. */
struct known_target {
	uint64_t addr;
	enum {
		TARGET_RETURN_THUNK,
		TARGET_RETPOLINE,
		TARGET_STATIC_CALL,
		TARGET_FENTRY,
	} kind;
	uint8_t reg; /* that a retpoline thunk jumps to */
};

struct version {
	const struct image *image;
	reloc_vec relocs;
	table_vec tables;
	VEC(struct table_ref) table_refs; /* by address */
	range_vec patched;		  /* alternatives and paravirt sites, merged and in order */
	VEC(struct known_target) known_targets;
	struct orc_table orc;
	struct error *orc_error;
	/* By address. It is all the text of the old file, and the rewritten functions of the new.
	 */
	instr_vec code;
};

MUST_CHECK struct error *version_open(struct version *version, const struct image *image);
void version_close(struct version *version);

static inline bool version_is_linked(const struct version *version)
{
	return version->image->type != ET_REL;
}

/* Whether a section holds instructions. Some kernels' .data is executable too, for kexec's sake. */
bool section_is_text(const struct section *section);
/* The section of text that holds @addr, or NULL. */
const struct section *version_text_at(const struct version *version, uint64_t addr);
/* The section of text that defines @symbol, or NULL. */
const struct section *version_text_of(const struct version *version, const struct symbol *symbol);

/* Whether a table's entries name single instructions. The other tables hold plain pointers. */
bool table_names_instructions(const struct table *table);
/* Whether the build sorts the table by address after the link, which leaves its relocations stale.
 */
bool version_sorts(const struct version *version, const struct table *table);
/* The entry of table @id whose site is @addr, or NULL. */
const struct table_ref *version_site(const struct version *version, enum table_id id,
				     uint64_t addr);

static inline uint64_t table_ref_get(const struct table_ref *ref, int field)
{
	return table_get(ref->table, ref->index, field);
}

/* The bytes that the boot may copy over the site of an alternative. */
struct range replacement_of(const struct table_ref *alternative);

/* Appends a linear sweep of @range, which must lie after all that is decoded so far. */
void version_decode(struct version *version, struct disassembler *disassembler,
		    const struct section *section, struct range range);
/* The decoded instruction that holds the byte at @addr, or NULL. */
struct instr *version_instr_covering(const struct version *version, uint64_t addr);
/* The instruction that starts where @instr ends, or NULL. */
struct instr *version_next(const struct version *version, const struct instr *instr);
/* What a direct branch leads to, if that is a thunk or a trampoline; otherwise NULL. */
const struct known_target *version_known_target(const struct version *version,
						const struct instr *instr);
/* Where a static key's site jumps when it is switched on, or 0 if @instr is no such site. */
uint64_t version_key_target(const struct version *version, const struct instr *instr);
/* Where a direct jump or a static key's site leads; 0 for any other instruction. */
uint64_t version_jump_target(const struct version *version, const struct instr *instr);
/* Whether the next instruction can run after @instr, now or once the kernel has patched it. */
bool version_continues(const struct version *version, const struct instr *instr);
