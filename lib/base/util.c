// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/util.h"

#include <stdio.h>
#include <unistd.h>

#include "lib/base/memstream.h"

static void *or_exit(void *memory)
{
	if (!memory) {
		fputs("kprof: error: out of memory\n", stderr);
		_exit(2);
	}
	return memory;
}

void free_pointee(void *pointer)
{
	free(*(void **)pointer);
}

void *xcalloc(size_t count, size_t size)
{
	return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return or_exit(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *xmemdup(const void *bytes, size_t size)
{
	void *copy = xreallocarray(NULL, size, 1);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *xstrdup(const char *text)
{
	return or_exit(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
	return or_exit(strndup(text, length));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text;

	return or_exit(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	return text;
}

FILE *xopen_memstream(char **text, size_t *size)
{
	return or_exit(open_memstream(text, size));
}

void xclose_memstream(FILE *stream)
{
	if (ferror(stream) | fclose(stream))
		or_exit(NULL);
}
