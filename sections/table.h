/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kernel's tables of code addresses. Each kind is described once, in a file of its own, and
 * conversion, repair, verification and checking all read that description.
 */
#pragma once

#include "lib/elf/image.h"

enum table_id {
	TABLE_ALTERNATIVES,
	TABLE_PARAVIRT,
	TABLE_STATIC_KEYS,
	TABLE_STATIC_CALLS,
	TABLE_EXCEPTIONS,
	TABLE_BUGS,
	TABLE_SMP_LOCKS,
	TABLE_PCI_FIXUPS,
	TABLE_EXPORTS,
	TABLE_GPL_EXPORTS,
	TABLE_RETPOLINE_SITES,
	TABLE_RETURN_SITES,
	TABLE_CALL_SITES,
	TABLE_CFI_SITES,
	TABLE_CFI_TRAPS,
	TABLE_ENDBR_SEALS,
	TABLE_FTRACE_SITES,
	TABLE_KPROBE_BLACKLIST,
	TABLE_RUNTIME_CONSTANTS, /* one table for each constant, so it comes last */
};

#define TABLE_BIT(id) (1U << (id))
#define ALL_TABLES UINT32_MAX

enum field_encoding {
	FIELD_NONE,
	FIELD_REL32, /* a signed offset from the field itself */
	FIELD_ABS64,
};

/* An entry's first address field is its site. Some kinds have a second. */
enum {
	FIELD_SITE,
	FIELD_TARGET,
	FIELD_COUNT
};

/* Before the link, Clang's list of kCFI traps has a section of this name for each section of code.
 */
#define CFI_TRAP_PIECES ".kcfi_traps"

struct table_field {
	const char *name;
	uint8_t offset;
	uint8_t encoding; /* enum field_encoding */
};

struct checker;
struct table;

struct table_type {
	const char *name;
	const char *start, *stop; /* the symbols at its bounds, which the kernel goes by */
	const char *section;	  /* where it is if those are missing */
	uint8_t strides[3];	  /* the entry sizes that kernels have used */
	/* If not 0, the last entry may lack its padding, and have as few bytes as this. */
	uint8_t least_size;
	struct table_field fields[FIELD_COUNT];
	const struct table_type *variant; /* the same kind, as other kernels encode its fields */
	/* Its entries stay right if they follow their instructions. If not, the code must stay. */
	bool follows_code;
	bool sorted; /* by site, at build time, which leaves its relocations stale */
	bool zero_is_unused;
	bool names_symbols; /* whole functions or objects, and nothing within them */
	bool may_name_data;
	/* Applies the kind's rules to an entry whose site is in the code. */
	void (*check)(struct checker *checker, const struct table *table, size_t index);
	/* The entry's other fields as text, or NULL if it has none. */
	char *(*details)(const struct image *image, const struct table *table, size_t index);
};

struct table {
	enum table_id id;
	const struct table_type *type;
	const char *name;
	bool present;
	bool sorted; /* its kind is, and this is a linked kernel; the loader sorts a module's */
	uint64_t addr, size;
	const uint8_t *data; /* NULL if it is in pieces */
	const struct image *image;
	size_t stride, count;
	const char *problem; /* why the bounds make no sense; then @count is 0 */
	size_t bad_entries;  /* entries that point outside the code even with the best stride */
};

/* Indexed by enum table_id, absent tables too. Further runtime constants follow the first. */
typedef VEC(struct table) table_vec;

/* Finds every table and the stride that fits its contents. Free the result with vec_free(). */
void tables_find(table_vec *tables, const struct image *image);
/* Fails for the first table that has a problem or bad entries. */
MUST_CHECK struct error *tables_require_sound(const table_vec *tables, const struct image *image);

static inline bool table_is_sound(const struct table *table)
{
	return !table->problem && !table->bad_entries;
}

static inline const uint8_t *table_entry(const struct table *table, size_t index)
{
	if (!table->data)
		return image_bytes(table->image, table->addr + index * table->stride,
				   table->stride);
	return table->data + index * table->stride;
}

/* The stride, or less for a last entry that lacks its padding. */
static inline size_t table_entry_size(const struct table *table, size_t index)
{
	return MIN(table->stride, table->size - index * table->stride);
}

/* Where a field is stored. */
static inline uint64_t table_field_addr(const struct table *table, size_t index, int field)
{
	return table->addr + index * table->stride + table->type->fields[field].offset;
}

/* The address that a field names; 0 if the entry is unused or its kind has no such field. */
uint64_t table_get(const struct table *table, size_t index, int field);
/* Makes a field name @addr in @copy, which is a copy of the table's bytes. */
void table_set(const struct table *table, uint8_t *copy, size_t index, int field, uint64_t addr);

/* Whether the addresses of an entry are in the code, where they have to be. */
bool table_entry_fits(const struct table *table, size_t index, const struct image *image);

/* How many bytes the boot may replace at the site of an alternative or paravirt entry; else 0. */
size_t table_window_size(const struct table *table, size_t index);
size_t alternative_site_length(const struct table *table, size_t index);
size_t alternative_replacement_length(const struct table *table, size_t index);
size_t paravirt_site_length(const struct table *table, size_t index);
/* Whether some site has two bytes, which shows that the kernel can patch such sites. */
bool static_keys_have_short_sites(const struct table *table, const struct image *image);
/* Whether the kernel goes on after the trap of this entry, as report_bug() in lib/bug.c decides. */
bool bug_is_warning(const struct image *image, const struct table *table, size_t index);
/* What an exception's third word names if it is read as up to Linux 5.15, as the handler. */
uint64_t exception_handler(const struct table *table, size_t index);
