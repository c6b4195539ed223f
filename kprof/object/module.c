// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/module.h"

#include <unistd.h>

#include "lib/base/cursor.h"
#include "lib/base/decompress.h"
#include "lib/base/lines.h"
#include "lib/base/path.h"
#include "lib/base/walk.h"

static const char *const install_prefixes[] = { "lib/modules", "usr/lib/modules" };

char *module_name(const char *name_or_path)
{
	const char *start = *name_or_path == '[' ? name_or_path + 1 : basename(name_or_path);
	char *name = xstrndup(start, strcspn(start, ".]"));

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

char *module_directory(const char *root, const char *release)
{
	for (size_t i = 0; i < ARRAY_SIZE(install_prefixes); i++) {
		AUTO_FREE char *path = xasprintf("%s/%s/%s", root, install_prefixes[i], release);

		if (access(path, F_OK) == 0)
			return xstrdup(path);
	}
	return NULL;
}

void module_list_installed(text_vec *files, const char *root, const char *release)
{
	AUTO_FREE char *first = xasprintf("%s/%s/%s", root, install_prefixes[0], release);
	AUTO_FREE char *second = xasprintf("%s/%s/%s", root, install_prefixes[1], release);
	AUTO_FREE char *updates = xasprintf("%s/updates", first);

	/* depmod prefers a module in updates/ to the kernel's own of the same name. */
	walk_files(files, updates);
	walk_files(files, first);
	if (!same_file(first, second))
		walk_files(files, second);
}

/* Each line of modules.order names a module's .o file, or before Linux 6.2 its .ko file. */
static struct error *list_ordered(text_vec *files, const char *path)
{
	CLEANUP(input_close) struct input order = { 0 };
	int directory_length = (int)(basename(path) - path);

	TRY(input_open(&order, path, SIZE_MAX));
	for (struct line_reader lines = lines_over(order.data, order.size, path);
	     lines_next(&lines);) {
		const char *dot = memrchr(lines.at, '.', lines.end - lines.at);

		if (dot)
			vec_push(files,
				 xasprintf("%.*s%.*s.ko", *lines.at == '/' ? 0 : directory_length,
					   path, (int)(dot - lines.at), lines.at));
	}
	return NULL;
}

static bool is_module_path(const char *path)
{
	AUTO_FREE char *plain = xstrndup(path, compression_suffix(path) - path);

	return ends_with(plain, ".ko") || ends_with(plain, ".ko.debug");
}

struct error *module_list_given(text_vec *files, const char *path)
{
	CLEANUP(texts_free) text_vec all = { 0 };
	AUTO_FREE char *updates = xasprintf("%s/updates/", path);

	if (access(path, R_OK) < 0)
		return error_errno("%s: cannot read", path);
	if (ends_with(path, ".order"))
		return list_ordered(files, path);
	if (is_regular_file(path) && !is_module_path(path))
		return error_remedy(error_failed("%s: is neither a directory nor a module", path),
				    "give --modules a directory, a .ko file or a modules.order");
	walk_files(&all, path);
	/* As for depmod, those in updates/ come first. */
	for (int is_update = 1; is_update >= 0; is_update--)
		vec_for_each(file, &all)
			if (starts_with(*file, updates) == is_update && is_module_path(*file))
				vec_push(files, xstrdup(*file));
	return NULL;
}

bool module_path_matches(const char *path, const char *name)
{
	AUTO_FREE char *wanted = module_name(name);
	AUTO_FREE char *found = module_name(basename(path));

	return strcmp(wanted, found) == 0 && strstr(basename(path), ".ko");
}

/* Whether one of the NUL-separated KEY=VALUE strings in .modinfo starts with these bytes. */
static bool modinfo_has(const struct section *modinfo, const char *bytes, size_t size)
{
	const char *text = (const char *)modinfo->data;

	for (size_t at = 0; at + size <= modinfo->size;
	     at += strnlen(text + at, modinfo->size - at) + 1)
		if (memcmp(text + at, bytes, size) == 0)
			return true;
	return false;
}

/* What follows @key in .modinfo, or NULL. The caller frees it. */
static char *modinfo_value(const struct image *image, const char *key)
{
	const struct section *modinfo = image_section(image, ".modinfo");
	const char *text = modinfo ? (const char *)modinfo->data : NULL;

	for (size_t at = 0; text && at < modinfo->size;) {
		AUTO_FREE char *entry = xstrndup(text + at, strnlen(text + at, modinfo->size - at));

		if (starts_with(entry, key))
			return xstrdup(entry + strlen(key));
		at += strlen(entry) + 1;
	}
	return NULL;
}

char *module_image_name(const struct image *image)
{
	char *name = modinfo_value(image, "name=");

	return name ? name : module_name(basename(image->path));
}

char *module_release(const struct image *image)
{
	AUTO_FREE char *vermagic = modinfo_value(image, "vermagic=");

	return vermagic ? xstrndup(vermagic, strcspn(vermagic, " ")) : NULL;
}

char *module_dependencies(const struct image *image)
{
	return modinfo_value(image, "depends=");
}

/* See MODULE_VERMAGIC_MODULE_UNLOAD in include/linux/vermagic.h. */
bool module_can_unload(const struct image *image)
{
	AUTO_FREE char *vermagic = modinfo_value(image, "vermagic=");

	return !vermagic || strstr(vermagic, " mod_unload ");
}

static bool satisfies(const char *path, struct module_query query)
{
	CLEANUP(image_close) struct image image = { 0 };
	AUTO_FREE char *vermagic = query.release ? xasprintf("vermagic=%s ", query.release) : NULL;

	if (is_regular_file(path))
		error_free(image_open(&image, path));

	const struct section *modinfo = image_section(&image, ".modinfo");

	return modinfo && modinfo->data &&
	       (!vermagic || modinfo_has(modinfo, vermagic, strlen(vermagic))) &&
	       (!query.standalone || modinfo_has(modinfo, "depends=", sizeof("depends=")));
}

char *module_find(const text_vec *files, struct module_query query)
{
	vec_for_each(path, files)
		if (module_path_matches(*path, query.name) && satisfies(*path, query))
			return xstrdup(*path);
	return NULL;
}

/*
 * module_sig_check() in kernel/module/signing.c expects the signature, a struct module_signature
 * that ends in the signature's big-endian length, and then this marker.
 */
#define SIGNATURE_MARKER "~Module signature appended~\n"
#define SIGNATURE_TRAILER_SIZE (12 + sizeof(SIGNATURE_MARKER) - 1)

bool module_is_signed(const struct image *image)
{
	size_t size = strlen(SIGNATURE_MARKER);

	return image->type == ET_REL && image->file.size > SIGNATURE_TRAILER_SIZE &&
	       !memcmp(image->file.data + image->file.size - size, SIGNATURE_MARKER, size);
}

size_t module_unsigned_size(const struct image *image)
{
	if (!module_is_signed(image))
		return image->file.size;

	size_t before_trailer = image->file.size - SIGNATURE_TRAILER_SIZE;
	uint32_t length = __builtin_bswap32(load_u32(image->file.data + before_trailer + 8));

	return before_trailer - MIN(length, before_trailer);
}

/* check_modinfo_livepatch() in kernel/module/main.c goes by this key. */
bool module_is_livepatch(const struct image *image)
{
	const struct section *modinfo = image_section(image, ".modinfo");

	return modinfo && modinfo->data && modinfo_has(modinfo, "livepatch=", strlen("livepatch="));
}
