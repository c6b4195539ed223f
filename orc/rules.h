/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a sound ORC table looks like. */
#pragma once

#include "orc/format.h"
#include "sections/checker.h"

/* Order, place and sense of each entry. */
/* If the format @is_guessed, the states are not judged. */
void check_orc_entries(struct checker *checker, const struct orc_table *table,
		       enum orc_format format, bool is_guessed);
/* That the states match the code of a function which a compiler made. The table must be sorted. */
void check_orc_function(struct checker *checker, const struct orc_table *table,
			enum orc_format format, const struct symbol *function);
