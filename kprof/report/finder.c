// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/finder.h"

#include <fts.h>
#include <sys/stat.h>

#include "kprof/object/module.h"
#include "kprof/object/placement.h"
#include "lib/elf/debugfile.h"
#include "lib/elf/packed.h"
#include "lib/elf/source.h"

#define NOTES_MAX_BYTES 65536

void finder_deinit(struct finder *finder)
{
	free(finder->release);
	texts_free(&finder->files);
}

/* A recording may name a device or a pipe, which must not be opened. */
static bool is_regular(const char *path)
{
	struct stat status;

	return path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool succeeded(struct error *error)
{
	bool fine = !error;

	error_free(error);
	return fine;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void list_files(struct finder *finder, const char *folder)
{
	char *const starts[] = { (char *)folder, NULL };
	FTS *tree = fts_open(starts, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_entries);

	for (FTSENT *entry; tree && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			vec_push(&finder->files, xstrdup(entry->fts_path));
	if (tree)
		fts_close(tree);
}

/* An unpacked package has no index of its modules, so the folders are walked. */
static void list_files_for(struct finder *finder, const struct unit *unit)
{
	static const char *const folders[] = { "lib/modules", "usr/lib/modules",
					       "usr/lib/debug/lib/modules" };

	if (!finder->listed_search)
		vec_for_each(path, &finder->options->search)
			list_files(finder, *path);
	finder->listed_search = true;
	if (unit->kind != UNIT_MODULE || !finder->release || finder->listed_modules)
		return;
	finder->listed_modules = true;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		AUTO_FREE char *folder =
			xasprintf("%s/%s/%s", finder->options->root, folders[i], finder->release);

		list_files(finder, folder);
	}
}

/* Without a build-id to go by, only the very name will do. */
static bool may_be(const struct unit *unit, const char *path)
{
	const char *name = basename(path);

	if (unit->kind == UNIT_KERNEL)
		return unit->id.size && strstr(name, "vmlinux");
	if (unit->kind == UNIT_USER && !unit->id.size)
		return strcmp(name, unit->name) == 0;

	AUTO_FREE char *ours = module_name(unit->name);
	AUTO_FREE char *theirs = module_name(name);

	return strcmp(ours, theirs) == 0 && (unit->kind != UNIT_MODULE || strstr(name, ".ko"));
}

/* Where `perf record` keeps a copy of each file that it sampled; or NULL. */
static char *perf_cache(const struct recorded_id *id, const char *name)
{
	const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	AUTO_FREE char *hex = text_hex(id->bytes, id->size);

	if (!id->size || !(folder || home))
		return NULL;
	return xasprintf("%s%s/.build-id/%.2s/%s/%s", folder ? folder : home,
			 folder ? "" : "/.debug", hex, hex + 2, name);
}

static void list_usual_kernels(const struct finder *finder, text_vec *paths)
{
	static const char *const places[][2] = {
		{ "usr/lib/debug/boot/vmlinux-", "" },
		{ "usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "lib/modules/", "/build/vmlinux" },
		{ "boot/vmlinux-", "" },
	};

	for (size_t i = 0; finder->release && i < ARRAY_SIZE(places); i++)
		vec_push(paths, xasprintf("%s/%s%s%s", finder->options->root, places[i][0],
					  finder->release, places[i][1]));
}

static void list_candidates(struct finder *finder, const struct unit *unit, text_vec *paths)
{
	list_files_for(finder, unit);
	vec_for_each(path, &finder->files)
		if (may_be(unit, *path))
			vec_push(paths, xstrdup(*path));
	if (unit->kind == UNIT_KERNEL)
		list_usual_kernels(finder, paths);
	else if (unit->recorded && *unit->recorded == '/')
		vec_push(paths, xasprintf("%s%s", finder->options->root, unit->recorded));
	vec_push(paths, perf_cache(&unit->id, strcmp(unit->name, "[vdso]") == 0 ? "vdso" : "elf"));
	vec_push(paths, perf_cache(&unit->id, "debug"));
}

/* libdw takes a relative folder to be beside the binary. */
static char *debug_folders(const struct finder *finder)
{
	AUTO_FREE char *root = realpath(finder->options->root, NULL);
	char *folders = xasprintf("%s/usr/lib/debug", root ? root : "");

	vec_for_each(path, &finder->options->search) {
		AUTO_FREE char *absolute = realpath(*path, NULL);
		AUTO_FREE char *before = folders;

		folders = absolute ? xasprintf("%s:%s", before, absolute) : xstrdup(before);
	}
	return folders;
}

static bool has_code(const struct image *image)
{
	vec_for_each(section, &image->sections)
		if (section_is_code(section))
			return true;
	return false;
}

static bool is_build(const struct unit *unit, const struct image *image)
{
	return recorded_id_matches(&unit->id, image->build_id, image->build_id_size);
}

static bool try_debug_file(struct unit *unit, const char *path, bool vouched)
{
	struct image *debug = &unit->debug;

	if (!is_regular(path) || same_file(path, unit->image.path) ||
	    !succeeded(packed_open(debug, path)))
		return false;
	if ((vouched || is_build(unit, debug)) &&
	    (image_has_dwarf(debug) || (debug->symtab && !unit->image.symtab)))
		return true;
	image_close(debug);
	return false;
}

static void seek_debug_file(struct finder *finder, struct unit *unit)
{
	CLEANUP(texts_free) text_vec paths = { 0 };

	if (unit->sought_debug || image_is_open(&unit->debug))
		return;
	unit->sought_debug = true;
	list_candidates(finder, unit, &paths);
	vec_for_each(path, &paths)
		if (unit->id.size && try_debug_file(unit, *path, false))
			return;

	AUTO_FREE char *folders = debug_folders(finder);
	AUTO_FREE char *path = debugfile_find(&unit->image, folders);

	try_debug_file(unit, path, true);
}

static bool add_table(struct unit *unit, const struct image *from, uint32_t type)
{
	const struct section *table = image_section_of_type(from, type);

	return table && succeeded(image_add_symbols(&unit->image, from, table));
}

/* .gnu_debugdata holds only the symbols that .dynsym lacks. */
static const char *gather_symbols(struct finder *finder, struct unit *unit)
{
	const struct section *mini = image_section(&unit->image, ".gnu_debugdata");

	if (unit->image.symtab)
		return "symtab";
	seek_debug_file(finder, unit);
	if (add_table(unit, &unit->debug, SHT_SYMTAB))
		return "debug file";

	bool exported = add_table(unit, &unit->image, SHT_DYNSYM);

	if (mini && mini->data &&
	    succeeded(packed_open_section(&unit->mini_debug, &unit->image, mini)) &&
	    add_table(unit, &unit->mini_debug, SHT_SYMTAB))
		return ".gnu_debugdata";
	unit->loss = LOSS_STRIPPED;
	return exported ? "dynsym" : NULL;
}

static struct error *read_image(struct finder *finder, struct unit *unit)
{
	const struct image *image = &unit->image;

	unit->id = (struct recorded_id){ .size = MIN(image->build_id_size, RECORDED_ID_MAX) };
	if (image->build_id)
		memcpy(unit->id.bytes, image->build_id, unit->id.size);
	if (image->type == ET_REL)
		TRY(module_place(&unit->image));
	unit->loss = LOSS_NO_SYMBOL;
	unit->symbols = gather_symbols(finder, unit);
	unit_add_image_symbols(unit);
	unit_settle(unit);
	return NULL;
}

/* Only a program's own file says which offset has which address. */
static bool try_file(struct finder *finder, struct unit *unit, const char *path)
{
	struct image *image = &unit->image;

	if (!is_regular(path) || !succeeded(packed_open(image, path)))
		return false;

	bool same_build =
		!unit->id.size || finder->options->ignore_build_id || is_build(unit, image);

	if (!same_build && unit->kind != UNIT_KERNEL)
		unit->loss = LOSS_OTHER_BUILD;
	if (same_build && (image->type == ET_REL) == (unit->kind == UNIT_MODULE) &&
	    (unit->kind != UNIT_USER || has_code(image)) && succeeded(read_image(finder, unit)))
		return true;
	image_close(image);
	return false;
}

void finder_load(struct finder *finder, struct unit *unit)
{
	CLEANUP(texts_free) text_vec paths = { 0 };

	unit->loss = unit->kind == UNIT_KERNEL ? LOSS_NO_VMLINUX : LOSS_NO_FILE;
	list_candidates(finder, unit, &paths);
	vec_for_each(path, &paths)
		if (try_file(finder, unit, *path))
			return;
	if (!unit->id.size)
		return;

	AUTO_FREE char *folders = debug_folders(finder);
	AUTO_FREE char *binary = debugfile_find_binary(unit->id.bytes, unit->id.size, folders);

	if (try_file(finder, unit, binary) || unit->kind == UNIT_USER)
		return;

	AUTO_FREE char *hex = text_hex(unit->id.bytes, unit->id.size);
	AUTO_FREE char *debug = xasprintf("%s/usr/lib/debug/.build-id/%.2s/%s.debug",
					  finder->options->root, hex, hex + 2);

	try_file(finder, unit, debug);
}

/* A stripped kernel is known by running in the upper half. */
static enum unit_kind kind_of(const struct image *image)
{
	const struct section *text = image_section(image, ".text");

	if (image->type == ET_REL)
		return UNIT_MODULE;
	return image_is_kernel(image) || (text && (int64_t)text->addr < 0) ? UNIT_KERNEL :
									     UNIT_USER;
}

struct error *finder_open(struct finder *finder, const char *path, struct unit **result)
{
	struct image image;

	TRY(packed_open(&image, path));

	enum unit_kind kind = kind_of(&image);
	AUTO_FREE char *resolved = realpath(path, NULL);
	AUTO_FREE char *stem = module_name(path);
	AUTO_FREE char *module = xasprintf("[%s]", stem);
	const char *names[] = { [UNIT_KERNEL] = "vmlinux",
				[UNIT_MODULE] = module,
				[UNIT_USER] = basename(resolved ? resolved : path) };

	*result = unit_create(kind, names[kind], NULL);
	(*result)->image = image;
	if (kind == UNIT_USER && !has_code(&image))
		return error_remedy(error_failed("%s: holds no code", path),
				    "give the program itself, and its debug file with --search");
	TRY(read_image(finder, *result));
	if (kind == UNIT_KERNEL)
		finder->release = image_kernel_release(&(*result)->image);
	return NULL;
}

const struct image *finder_dwarf(struct finder *finder, struct unit *unit)
{
	if (image_has_dwarf(&unit->image))
		return &unit->image;
	if (image_is_open(&unit->image))
		seek_debug_file(finder, unit);
	return image_has_dwarf(&unit->debug) ? &unit->debug : NULL;
}

static bool is_running_kernel(const struct recorded_id *id)
{
	CLEANUP(input_close) struct input notes = { 0 };

	return id->size && succeeded(input_open(&notes, "/sys/kernel/notes", NOTES_MAX_BYTES)) &&
	       memmem(notes.data, notes.size, id->bytes, id->size);
}

char *finder_kallsyms(const struct finder *finder, const struct recorded_id *id)
{
	if (!*finder->options->root && is_running_kernel(id))
		return xstrdup("/proc/kallsyms");

	AUTO_FREE char *saved = perf_cache(id, "kallsyms");

	return is_regular(saved) ? xstrdup(saved) : NULL;
}
