/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The check that every command with an output makes before it starts to work. */
#pragma once

#include "kprof/cli/cli.h"
#include "lib/base/protect.h"

/* Each adds the file and those that belong to it, and ignores NULL. */
void files_read_profile(struct file_set *files, const char *path);
void files_write_profile(struct file_set *files, const char *path);
void files_read_recording(struct file_set *files, const char *path);
/* @name is looked up in $PATH. */
void files_run_program(struct file_set *files, const char *name);

/*
 * Calls protect_files(). If an output is standard output, it also refuses @json, and sends what
 * cli_print() prints to standard error.
 */
MUST_CHECK struct error *cli_check_outputs(char *const argv[], const struct file_set *files,
					   bool json);
