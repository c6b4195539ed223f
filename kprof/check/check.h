/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Validates a kernel's ORC table and its tables of code addresses, and prints them decoded. */
#pragma once

#include "kprof/object/kernel.h"
#include "lib/base/findings.h"

enum table_status {
	STATUS_OK,
	STATUS_ABSENT,
	STATUS_FAILED,
	STATUS_NOT_CHECKED
};

struct table_report {
	const char *name;
	enum table_status status;
	size_t entries, unchecked;
	size_t entry_size;  /* 0 if there are none */
	const char *format; /* ORC's, else NULL */
};

/* Zero-initialised. */
struct check {
	findings findings;
	VEC(struct table_report) tables;
};

void check_tables(struct check *check, const struct object *kernel);
void check_module(struct check *check, const struct object *module);
void check_deinit(struct check *check);

/* A table decoded. */
struct dump_row {
	uint64_t addresses[FIELD_COUNT]; /* 0 where there is none */
	char *details;			 /* or NULL */
};

struct dump {
	const char *fields[FIELD_COUNT];
	VEC(struct dump_row) rows;
};

/* @name is as in a table_report. @dump starts zero-initialised. */
MUST_CHECK struct error *dump_table(struct dump *dump, const struct object *kernel,
				    const char *name);
void dump_deinit(struct dump *dump);
