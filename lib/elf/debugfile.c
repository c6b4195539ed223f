// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libdw searches only when a module is asked for data that it lacks. So this asks, and the
 * callbacks remember the file that was found.
 */
#include "lib/elf/debugfile.h"

#include <elfutils/libdwfl.h>

/*
 * Keeps the first file only, since a later search is for the part that dwz has moved out. A
 * download from debuginfod has no name, so its descriptor gives the path.
 */
static int remember_path(char **found, int fd, const char *name)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);

	if (fd >= 0 && !*found)
		*found = realpath(name ? name : link, NULL);
	return fd;
}

static int find_binary(Dwfl_Module *module, void **found, const char *name, Dwarf_Addr base,
		       char **path, Elf **elf)
{
	int fd = dwfl_build_id_find_elf(module, found, name, base, path, elf);

	return remember_path(*found, fd, *path);
}

static int find_debug_file(Dwfl_Module *module, void **found, const char *name, Dwarf_Addr base,
			   const char *beside, const char *link, GElf_Word crc, char **path)
{
	int fd = dwfl_standard_find_debuginfo(module, found, name, base, beside, link, crc, path);

	return remember_path(*found, fd, *path);
}

struct debugfile_search {
	char *directories, *found;
	Dwfl_Callbacks callbacks;
	Dwfl *session;
};

static bool search_begin(struct debugfile_search *search, const char *directories)
{
	*search = (struct debugfile_search){ .directories = xasprintf(":.debug:%s", directories),
					     .callbacks = { find_binary, find_debug_file,
							    dwfl_offline_section_address,
							    &search->directories } };
	search->session = dwfl_begin(&search->callbacks);
	return search->session != NULL;
}

static bool search_for(struct debugfile_search *search, Dwfl_Module *module)
{
	void **context;

	if (!module || dwfl_report_end(search->session, NULL, NULL) != 0)
		return false;
	dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
	*context = &search->found;
	return true;
}

static char *search_end(struct debugfile_search *search)
{
	dwfl_end(search->session);
	free(search->directories);
	return search->found;
}

char *debugfile_find(const struct image *image, const char *directories)
{
	AUTO_FREE char *path = realpath(image->path, NULL);
	struct debugfile_search search;
	Dwarf_Addr bias;

	/*
	 * Without a build-id or a debug link, nothing could show that a debug file belongs to the
	 * image.
	 */
	if (!path || !(image->build_id || image_section(image, ".gnu_debuglink")))
		return NULL;

	Dwfl_Module *module = search_begin(&search, directories) ?
				      dwfl_report_offline(search.session, "", path, -1) :
				      NULL;

	if (!search_for(&search, module))
		return search_end(&search);
	if (image->symtab)
		dwfl_module_getdwarf(module, &bias);
	else
		dwfl_module_getsymtab(module);
	return search_end(&search);
}

char *debugfile_find_binary(const uint8_t *id, size_t size, const char *directories)
{
	struct debugfile_search search;
	Dwarf_Addr bias;
	Dwfl_Module *module = search_begin(&search, directories) ?
				      dwfl_report_module(search.session, "", 0, 0) :
				      NULL;

	if (search_for(&search, module) && dwfl_module_report_build_id(module, id, size, 0) == 0)
		dwfl_module_getelf(module, &bias);
	return search_end(&search);
}
