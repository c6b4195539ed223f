/* SPDX-License-Identifier: GPL-2.0-or-later */
/* BOLT's fdata profile format. */
#pragma once

#include <stdio.h>

#include "lib/base/error.h"
#include "lib/base/strmap.h"
#include "lib/fdata/seen.h"

#define FDATA_MAX_BYTES ((size_t)4 << 30)
/* BOLT reads counts as signed numbers. */
#define FDATA_MAX_COUNT ((uint64_t)INT64_MAX)

enum fdata_kind {
	FDATA_BRANCHES,
	FDATA_SAMPLES, /* "no_lbr" */
};

struct fdata_location {
	uint32_t name; /* an index into fdata.names */
	bool symbol;   /* false for "[unknown]" and other names that are not in the binary */
	uint64_t offset;
};

/* A plain sample has only @from and @count; its @to is all zero. */
struct fdata_record {
	struct fdata_location from, to;
	uint64_t count, mispredicts;
	/* Records with one nonzero key, parsed into one struct fdata, have the same locations. */
	uint32_t key;
};

typedef VEC(struct fdata_record) fdata_records;

/* The locations in the lines that fdata_parse() has read, all from profiles of one kind. */
struct fdata_cache {
	enum fdata_kind kind;
	struct seen_texts texts;	      /* each line up to its counts */
	VEC(struct fdata_location) locations; /* two for each text: its from and its to */
};

/* Zero-initialised means an empty branch profile. */
struct fdata {
	enum fdata_kind kind;
	bool bolted;  /* "boltedcollection": recorded on a binary that BOLT had rewritten */
	char *events; /* what follows "no_lbr", or NULL */
	VEC(char *) names;
	struct strmap name_index;
	fdata_records records;
	fdata_records memory; /* data accesses, from an instruction to an address */
	struct fdata_cache cache;
};

void fdata_deinit(struct fdata *fdata);
/*
 * Another tool may write a run-time kernel address for a location with no symbol. This sets those
 * to 0, so that a profile made from this one does not reveal the KASLR slide.
 */
void fdata_drop_kernel_addresses(struct fdata *fdata);

/* The location @offset bytes into the symbol @name, which is copied. */
struct fdata_location fdata_location(struct fdata *fdata, const char *name, uint64_t offset);
struct fdata_location fdata_unknown(struct fdata *fdata);

static inline const char *fdata_name(const struct fdata *fdata, struct fdata_location location)
{
	return fdata->names.at[location.name];
}

/* Adds the counts of @part to @sum. False if one would pass FDATA_MAX_COUNT. */
static inline bool fdata_record_add(struct fdata_record *sum, const struct fdata_record *part)
{
	if (!range_fits(sum->count, part->count, FDATA_MAX_COUNT) ||
	    !range_fits(sum->mispredicts, part->mispredicts, FDATA_MAX_COUNT))
		return false;
	sum->count += part->count;
	sum->mispredicts += part->mispredicts;
	return true;
}

/* Sorts the records by name and offset and adds up equal ones. Fails if a sum is too large. */
MUST_CHECK struct error *fdata_sort(struct fdata *fdata);
/*
 * A hash of the records and their counts that does not depend on how the lines are ordered or
 * split.
 */
uint64_t fdata_digest(const struct fdata *fdata);
/* The sum of the counts, without data accesses. It can be more than 64 bits hold. */
unsigned __int128 fdata_total(const struct fdata *fdata);
/* Fails if the total is above FDATA_MAX_COUNT. After that, no sum of counts can overflow. */
MUST_CHECK struct error *fdata_check_total(const struct fdata *fdata, const char *path);

/*
 * Replaces the records of @fdata with those of the file, in its order. Names from earlier files
 * keep their indexes. A file with no records is not an error.
 */
MUST_CHECK struct error *fdata_parse(struct fdata *fdata, const void *text, size_t size,
				     const char *path);

/* Prints the records in their order. The caller checks @stream for errors. */
void fdata_print(const struct fdata *fdata, FILE *stream);
/* The same as a string, which the caller frees. */
char *fdata_text(const struct fdata *fdata);
