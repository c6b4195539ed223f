/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finding a kernel module's file. The caller lists the files of the places that it wants searched,
 * and then looks modules up in that list by name. No index from depmod is needed, because an
 * unpacked package has none.
 */
#pragma once

#include "lib/base/text.h"
#include "lib/elf/image.h"

/* Whether a signature follows the ELF file. */
bool module_is_signed(const struct image *image);
/* The size of the file without its signature. */
size_t module_unsigned_size(const struct image *image);
/* Whether it is a live patch, whose relocations the kernel applies in a way of its own. */
bool module_is_livepatch(const struct image *image);

/* "nf_tables" for "[nf_tables]" or "/lib/modules/6.12/nf-tables.ko.xz". The caller frees it. */
char *module_name(const char *name_or_path);

/* The name in its .modinfo, or else that of its file. The caller frees both of these. */
char *module_image_name(const struct image *image);
/* The kernel release in its vermagic, or NULL. */
char *module_release(const struct image *image);
/* The modules that it needs, joined by commas; or NULL. The caller frees it. */
char *module_dependencies(const struct image *image);
/* Whether the kernel that it is for has CONFIG_MODULE_UNLOAD. */
bool module_can_unload(const struct image *image);

/* ROOT/lib/modules/RELEASE, or the same below ROOT/usr; NULL if neither exists. The caller frees
 * it. */
char *module_directory(const char *root, const char *release);
/* Appends the files in both of those directories. */
void module_list_installed(text_vec *files, const char *root, const char *release);
/* Appends the modules that --modules names: those below a directory, or in a modules.order. */
MUST_CHECK struct error *module_list_given(text_vec *files, const char *path);

struct module_query {
	const char *name;    /* in any form that module_name() takes */
	const char *release; /* that its vermagic must have, or NULL for any */
	bool standalone;     /* it must not depend on another module */
};

/* Whether the file name in @path is that of the module @name, compressed or not. */
bool module_path_matches(const char *path, const char *name);
/* The first of @files that is such a module, or NULL. The caller frees it. */
char *module_find(const text_vec *files, struct module_query query);
