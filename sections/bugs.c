// SPDX-License-Identifier: GPL-2.0-or-later
/* The traps of BUG() and WARN(), which find_bug() in lib/bug.c looks up by their addresses. */
#include "sections/types.h"

#define BUGFLAG_WARNING 0x01
#define BUGFLAG_ARGS 0x10

static const char *string_field(const struct image *image, const struct table *table, size_t index,
				size_t offset)
{
	uint64_t entry = table_field_addr(table, index, FIELD_SITE);

	return image_string(image, entry + offset + load_s32(table_entry(table, index) + offset));
}

static bool is_source_file(const char *name)
{
	return name && !strchr(name, ' ') &&
	       (ends_with(name, ".c") || ends_with(name, ".h") || ends_with(name, ".S") ||
		ends_with(name, ".rs"));
}

/*
 * From Linux 6.19 entries have a format string, and flags last or before two bytes of padding. A
 * module need not use the static call that shows this. There an entry of 12 bytes is of the older
 * kind if it ends in flags where the padding would be, or if its string names a source file.
 */
static bool has_format(const struct image *image, const struct table *table, size_t index)
{
	if (table->stride != 12)
		return table->stride == 16;
	if (image->type == ET_REL)
		return !load_u16(table_entry(table, index) + 10) &&
		       !is_source_file(string_field(image, table, index, 4));
	return image_symbol(image, "__SCT__WARN_trap");
}

/* With DEBUG_BUGVERBOSE, a file and a line come before the flags. */
static bool is_verbose(const struct image *image, const struct table *table, size_t index)
{
	return table->stride == 16 || (table->stride == 12 && !has_format(image, table, index));
}

static unsigned int flags_of(const struct image *image, const struct table *table, size_t index)
{
	return load_u16(table_entry(table, index) + table->stride -
			(is_verbose(image, table, index) ? 2 : 4));
}

bool bug_is_warning(const struct image *image, const struct table *table, size_t index)
{
	return flags_of(image, table, index) & BUGFLAG_WARNING;
}

/* A warning with arguments is a call that is handed its entry. Its site is only near that call. */
static bool has_arguments(const struct image *image, const struct table *table, size_t index)
{
	return has_format(image, table, index) && (flags_of(image, table, index) & BUGFLAG_ARGS);
}

static void check(struct checker *checker, const struct table *table, size_t index)
{
	struct insn insn;

	if (site_insn(checker, &insn) && insn.kind != INSN_UD &&
	    !has_arguments(checker->image, table, index))
		entry_error(checker, "instruction", "not a trap");
}

static char *details(const struct image *image, const struct table *table, size_t index)
{
	const uint8_t *entry = table_entry(table, index);

	if (!is_verbose(image, table, index))
		return xasprintf("flags=%#x", flags_of(image, table, index));

	const char *file = string_field(image, table, index, table->stride - 8);

	return xasprintf("file=%s line=%u flags=%#x", file ? file : "?",
			 load_u16(entry + table->stride - 4), flags_of(image, table, index));
}

const struct table_type bugs_type = {
	.name = "bugs",
	.start = "__start___bug_table",
	.stop = "__stop___bug_table",
	.section = "__bug_table",
	/* DEBUG_BUGVERBOSE adds four bytes, and so does the format string of Linux 6.19. */
	.strides = { 8, 12, 16 },
	.fields = { { "site", 0, FIELD_REL32 } },
	.follows_code = true,
	.check = check,
	.details = details,
};
