/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a command's outputs from overwriting its inputs or each other. */
#pragma once

#include <sys/stat.h>

#include "lib/base/error.h"
#include "lib/base/text.h"

/* The files of one command. Zero-initialised means none. */
struct file_set {
	text_vec inputs, outputs;
	/* An input that the first output is meant to replace, or NULL. It is not in @inputs. */
	const char *rewritten;
};

/* Both copy @path, and ignore NULL. A directory as input stands for every file that is below it. */
void file_set_input(struct file_set *files, const char *path);
void file_set_output(struct file_set *files, const char *path);
void file_set_deinit(struct file_set *files);

/*
 * Fails if an output is an input or another output under any name, or cannot be written. Call it
 * once, before any input is read and any thread starts.
 */
MUST_CHECK struct error *protect_files(const struct file_set *files);

/*
 * Some inputs turn up only during the work, such as a debug file or a workload's libraries. So
 * readers note each file that they open, and an output that was among them is not committed.
 */
void protect_note_read(int fd);
MUST_CHECK struct error *protect_check_unread(const char *output);
/* For a writer that has checked its outputs, and then had to read them itself. */
void protect_forget_reads(void);
