/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What counts as a problem in a guest's run, and what the user can do about it. */
#pragma once

#include "kprof/vm/run.h"

#define TIMED_OUT "the guest was stopped after "

/* Takes ownership of @message. Only the first problem of a kind is kept, but every failed step. */
void vm_add_problem(struct vm_run *run, enum problem_kind kind, size_t console_line, char *message);
/* Adds the problems that the console and the guest's report show. */
void vm_find_problems(struct vm_run *run);
/* The refusal for one of @run's problems, with a remedy if there is one. */
NEVER_NULL struct error *vm_problem_error(const struct vm_run *run,
					  const struct vm_problem *problem);
