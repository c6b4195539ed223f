// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/elf/debugfile.h"

#include <elfutils/libdwfl.h>
#include <unistd.h>

#include "lib/base/cursor.h"

struct wanted {
	const uint8_t *id;
	size_t id_size;
	bool binary;
	const char *beside; /* the path of the stripped file, or NULL */
	const char *link;   /* from its .gnu_debuglink, or NULL */
	uint32_t crc;
};

static int open_wanted(Dwfl_Module *module, const struct wanted *wanted, char **name)
{
	Elf *elf = NULL;

	if (!wanted->binary)
		return dwfl_standard_find_debuginfo(module, NULL, "", 0, wanted->beside,
						    wanted->link, wanted->crc, name);

	int fd = dwfl_build_id_find_elf(module, NULL, "", 0, name, &elf);

	elf_end(elf);
	return fd;
}

static char *search(const struct wanted *wanted, const char *folders)
{
	AUTO_FREE char *path = xasprintf(":.debug:%s", folders);
	AUTO_FREE char *name = NULL;
	Dwfl_Callbacks callbacks = { .debuginfo_path = &path };
	Dwfl *session = dwfl_begin(&callbacks);
	Dwfl_Module *module = session ? dwfl_report_module(session, "", 0, 0) : NULL;
	char *found = NULL;
	int fd = -1;

	if (module && (!wanted->id_size ||
		       dwfl_module_report_build_id(module, wanted->id, wanted->id_size, 0) == 0))
		fd = open_wanted(module, wanted, &name);
	if (fd >= 0) {
		/* A download comes with no name. */
		AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);

		found = realpath(name ? name : link, NULL);
		close(fd);
	}
	dwfl_end(session);
	return found;
}

char *debugfile_find(const struct image *image, const char *folders)
{
	const struct section *link = image_section(image, ".gnu_debuglink");
	AUTO_FREE char *beside = realpath(image->path, NULL);
	struct wanted wanted = { image->build_id, image->build_id_size, .beside = beside };

	if (link && link->data && link->size >= 8 && memchr(link->data, 0, link->size - 4)) {
		wanted.link = (const char *)link->data;
		wanted.crc = load_u32(link->data + link->size - 4);
	}
	/* With neither, nothing could show that a file belongs to it. */
	return wanted.id || wanted.link ? search(&wanted, folders) : NULL;
}

char *debugfile_find_by_id(const uint8_t *id, size_t size, const char *folders)
{
	return search(&(struct wanted){ .id = id, .id_size = size }, folders);
}

char *debugfile_find_binary(const uint8_t *id, size_t size, const char *folders)
{
	return search(&(struct wanted){ .id = id, .id_size = size, .binary = true }, folders);
}
