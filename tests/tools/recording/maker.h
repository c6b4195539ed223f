/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lays out a perf recording for make-recording: its header, records and features. */
#pragma once

#include <stdio.h>
#include <zstd.h>

#include "lib/perfdata/recording.h"

#define FEATURES 256

struct made_event {
	char *name;
	uint64_t type, config, fields, branches, read, ids, first_id;
};

struct maker {
	const char *path;
	bool pipe, threads, killed;
	uint64_t compress, attr_size, pid, time, use, guest;
	VEC(struct made_event) events;
	byte_vec features[FEATURES];
	FILE *main, *file, *stream_copy;
	uint64_t data_start;
	byte_vec batch; /* records that wait to be compressed */
	ZSTD_CCtx *zstd;
};

void put(byte_vec *out, uint64_t value, size_t size);
void put64(byte_vec *out, uint64_t value);
void put_text(byte_vec *out, const char *text);
void put_sized_text(byte_vec *out, const char *text);
void put_hex(byte_vec *out, const char *hex, size_t padded_size);
void put_record(byte_vec *out, uint32_t type, uint16_t misc, const byte_vec *body);

/* Adds an event with the usual settings, which the caller may change until the records begin. */
struct made_event *add_event(struct maker *maker, const char *name);
/* Writes the header, unless that is done. */
void begin_records(struct maker *maker);
/* The records that follow go to the file of that thread. */
void begin_thread(struct maker *maker, uint64_t number);
/* A record that is not a sample. Its @body gets the fields that identify the event. */
void emit(struct maker *maker, uint32_t type, uint16_t misc, byte_vec *body);
/* @entries has the newest first. */
void emit_sample(struct maker *maker, uint64_t ip, const struct branch_entry *entries,
		 size_t count);
void end_round(struct maker *maker);
/* Returns 0, or EOF if the file could not be written. */
int finish_recording(struct maker *maker);
