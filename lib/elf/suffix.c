// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/elf/suffix.h"

/* Words that a compiler follows with a number, and words that may also stand alone. */
static const char *const numbered[] = { ".isra", ".constprop", ".part",	  ".lto_priv",	 ".clone",
					".llvm", ".__uniq",    ".__part", ".specialized" };
static const char *const alone[] = { ".cold", ".localalias", ".argprom", ".argelim", ".retelim" };

static bool is_word(const char *text, size_t length, const char *word)
{
	return length == strlen(word) && memcmp(text, word, length) == 0;
}

static bool is_among(const char *text, size_t length, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (is_word(text, length, words[i]))
			return true;
	return false;
}

struct suffixes name_suffixes(const char *name)
{
	struct suffixes found = { strlen(name), strlen(name), false };
	bool before_number = false;

	for (const char *dot; (dot = memrchr(name, '.', found.base_length)) && dot != name;) {
		size_t length = name + found.base_length - dot;
		bool is_number = length > 1 && strspn(dot + 1, "0123456789") == length - 1;

		if (!is_number && !is_among(dot, length, alone, ARRAY_SIZE(alone)) &&
		    !(before_number && is_among(dot, length, numbered, ARRAY_SIZE(numbered))))
			break;
		found.base_length = dot - name;
		if (is_word(dot, length, ".cold"))
			found.hot_length = found.base_length;
		found.is_part |= is_word(dot, length, ".part") || is_word(dot, length, ".__part");
		before_number = is_number;
	}
	return found;
}
