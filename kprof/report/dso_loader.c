// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/dso_loader.h"

#include "kprof/object/module.h"
#include "kprof/object/note.h"
#include "kprof/object/placement.h"
#include "lib/base/path.h"
#include "lib/base/walk.h"
#include "lib/dwarf/source.h"
#include "lib/elf/debugfile.h"

#define NOTES_MAX_BYTES 65536

void dso_loader_deinit(struct dso_loader *loader)
{
	free(loader->release);
	texts_free(&loader->files);
}

static bool succeeded(struct error *error)
{
	bool fine = !error;

	error_free(error);
	return fine;
}

/* Lists the --search directories when a file is first needed, and the modules when one of them is.
 */
static void list_files_for(struct dso_loader *loader, const struct dso *dso)
{
	if (!loader->walked_search)
		vec_for_each(path, &loader->options->search)
			walk_files(&loader->files, *path);
	loader->walked_search = true;
	if (dso->kind != DSO_MODULE || !loader->release || loader->walked_modules)
		return;

	AUTO_FREE char *debug_root = xasprintf("%s/usr/lib/debug", loader->options->root);

	module_list_installed(&loader->files, loader->options->root, loader->release);
	module_list_installed(&loader->files, debug_root, loader->release);
	loader->walked_modules = true;
}

/*
 * Whether @path is worth opening for @dso. A build-id will expose a wrong file, so with one the
 * name may differ after its first dot, as libc.debug does from libc.so.6.
 */
static bool name_matches(const struct dso *dso, const char *path)
{
	const char *name = basename(path);

	if (dso->kind == DSO_KERNEL)
		return dso->id.size && strstr(name, "vmlinux");
	if (dso->kind == DSO_MODULE)
		return module_path_matches(path, dso->name);
	if (!dso->id.size)
		return strcmp(name, dso->name) == 0;

	AUTO_FREE char *wanted = module_name(dso->name);
	AUTO_FREE char *found = module_name(name);

	return strcmp(wanted, found) == 0;
}

/* The path at which `perf record` keeps its copy of a sampled file, or NULL. */
static char *perf_cache(const struct recorded_id *id, const char *name)
{
	const char *dir = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	AUTO_FREE char *hex = text_hex(id->bytes, id->size);

	if (!id->size || !(dir || home))
		return NULL;
	return xasprintf("%s%s/.build-id/%.2s/%s/%s", dir ? dir : home, dir ? "" : "/.debug", hex,
			 hex + 2, name);
}

static void list_usual_kernels(const struct dso_loader *loader, text_vec *paths)
{
	static const char *const patterns[][2] = {
		{ "usr/lib/debug/boot/vmlinux-", "" },
		{ "usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "lib/modules/", "/build/vmlinux" },
		{ "boot/vmlinux-", "" },
	};

	for (size_t i = 0; loader->release && i < ARRAY_SIZE(patterns); i++)
		vec_push(paths, xasprintf("%s/%s%s%s", loader->options->root, patterns[i][0],
					  loader->release, patterns[i][1]));
}

static void list_candidates(struct dso_loader *loader, const struct dso *dso, text_vec *paths)
{
	list_files_for(loader, dso);
	vec_for_each(path, &loader->files)
		if (name_matches(dso, *path))
			vec_push(paths, xstrdup(*path));
	if (dso->kind == DSO_KERNEL)
		list_usual_kernels(loader, paths);
	else if (dso->recorded && *dso->recorded == '/')
		vec_push(paths, xasprintf("%s%s", loader->options->root, dso->recorded));
	vec_push(paths, perf_cache(&dso->id, strcmp(dso->name, "[vdso]") == 0 ? "vdso" : "elf"));
	vec_push(paths, perf_cache(&dso->id, "debug"));
}

/*
 * Joins the directories for libdw. They are made absolute, because libdw would look for a relative
 * one beside the binary.
 */
static char *debug_dirs(const struct dso_loader *loader)
{
	AUTO_FREE char *root = realpath(loader->options->root, NULL);
	char *dirs = xasprintf("%s/usr/lib/debug", root ? root : "");

	vec_for_each(path, &loader->options->search) {
		AUTO_FREE char *absolute = realpath(*path, NULL);
		AUTO_FREE char *before = dirs;

		dirs = absolute ? xasprintf("%s:%s", before, absolute) : xstrdup(before);
	}
	return dirs;
}

static bool has_code(const struct image *image)
{
	return image_code_bounds(image).end != 0;
}

static bool is_build(const struct dso *dso, const struct image *image)
{
	return recorded_id_matches(&dso->id, image->build_id, image->build_id_size);
}

/* @verified means that libdw has already matched the file's build-id or checksum. */
static bool try_debug_file(struct dso *dso, const char *path, bool verified)
{
	struct image *debug = &dso->debug;

	if (!is_regular_file(path) || same_file(path, dso->object.image.path) ||
	    !succeeded(image_open(debug, path)))
		return false;
	if ((verified || is_build(dso, debug)) &&
	    (image_has_dwarf(debug) || (debug->symtab && !dso->object.image.symtab)))
		return true;
	image_close(debug);
	return false;
}

static void find_debug_file(struct dso_loader *loader, struct dso *dso)
{
	CLEANUP(texts_free) text_vec paths = { 0 };

	if (dso->searched_debug || image_is_open(&dso->debug))
		return;
	dso->searched_debug = true;
	list_candidates(loader, dso, &paths);
	vec_for_each(path, &paths)
		if (dso->id.size && try_debug_file(dso, *path, false))
			return;

	AUTO_FREE char *dirs = debug_dirs(loader);
	AUTO_FREE char *path = debugfile_find(&dso->object.image, dirs);

	try_debug_file(dso, path, true);
}

static bool add_table(struct dso *dso, const struct image *from, uint32_t type)
{
	const struct section *table = image_section_of_type(from, type);

	return table && succeeded(image_add_symbols(&dso->object.image, from, table));
}

/*
 * Loads the best symbol table that there is, and returns the name of its source. .gnu_debugdata has
 * only the symbols that .dynsym lacks, so those two are used together.
 */
static const char *gather_symbols(struct dso_loader *loader, struct dso *dso)
{
	const struct section *mini = image_section(&dso->object.image, ".gnu_debugdata");

	if (dso->object.image.symtab)
		return "symtab";
	find_debug_file(loader, dso);
	if (add_table(dso, &dso->debug, SHT_SYMTAB))
		return "debug file";

	bool exported = add_table(dso, &dso->object.image, SHT_DYNSYM);

	if (mini && mini->data &&
	    succeeded(image_adopt(&dso->mini_debug, dso->object.image.path,
				  xmemdup(mini->data, mini->size), mini->size)) &&
	    add_table(dso, &dso->mini_debug, SHT_SYMTAB))
		return ".gnu_debugdata";
	dso->unresolved_reason = UNRESOLVED_STRIPPED;
	return exported ? "dynsym" : NULL;
}

static struct error *read_image(struct dso_loader *loader, struct dso *dso)
{
	const struct image *image = &dso->object.image;

	dso->id = (struct recorded_id){ .size = MIN(image->build_id_size, RECORDED_ID_MAX) };
	if (image->build_id)
		memcpy(dso->id.bytes, image->build_id, dso->id.size);
	if (image->type == ET_REL)
		TRY(module_place(&dso->object.image, PLACE_AS_LOADED));
	object_init(&dso->object);
	dso->unresolved_reason = UNRESOLVED_NO_SYMBOL;
	dso->symbols = gather_symbols(loader, dso);
	dso_load_symbols(dso);
	return NULL;
}

/*
 * A program's debug file cannot stand in for the program, because only the real file says which
 * offset is loaded at which address. A kernel's or a module's debug file can.
 */
static bool try_file(struct dso_loader *loader, struct dso *dso, const char *path)
{
	const struct image *image = &dso->object.image;

	if (!is_regular_file(path) || !succeeded(object_open(&dso->object, path)))
		return false;

	bool same_build = !dso->id.size || loader->options->ignore_build_id || is_build(dso, image);

	if (!same_build && dso->kind != DSO_KERNEL)
		dso->unresolved_reason = UNRESOLVED_OTHER_BUILD;
	if (same_build && (image->type == ET_REL) == (dso->kind == DSO_MODULE) &&
	    (dso->kind != DSO_USER || has_code(image)) && succeeded(read_image(loader, dso)))
		return true;
	dso_unload(dso);
	return false;
}

void dso_loader_load(struct dso_loader *loader, struct dso *dso)
{
	CLEANUP(texts_free) text_vec paths = { 0 };

	dso->unresolved_reason =
		dso->kind == DSO_KERNEL ? UNRESOLVED_NO_VMLINUX : UNRESOLVED_NO_FILE;
	list_candidates(loader, dso, &paths);
	vec_for_each(path, &paths)
		if (try_file(loader, dso, *path))
			return;
	if (!dso->id.size)
		return;

	AUTO_FREE char *dirs = debug_dirs(loader);
	AUTO_FREE char *binary = debugfile_find_binary(dso->id.bytes, dso->id.size, dirs);

	if (try_file(loader, dso, binary) || dso->kind == DSO_USER)
		return;

	AUTO_FREE char *hex = text_hex(dso->id.bytes, dso->id.size);
	AUTO_FREE char *debug = xasprintf("%s/usr/lib/debug/.build-id/%.2s/%s.debug",
					  loader->options->root, hex, hex + 2);

	try_file(loader, dso, debug);
}

/* A stripped kernel has no symbols to know it by, but its text is at a negative address. */
static enum dso_kind kind_of(const struct image *image)
{
	const struct section *text = image_section(image, ".text");

	if (image->type == ET_REL)
		return DSO_MODULE;
	return image_is_kernel(image) || (text && (int64_t)text->addr < 0) ? DSO_KERNEL : DSO_USER;
}

struct error *dso_loader_open(struct dso_loader *loader, const char *path, struct dso **result)
{
	struct image image;

	TRY(image_open(&image, path));

	enum dso_kind kind = kind_of(&image);
	AUTO_FREE char *resolved = realpath(path, NULL);
	AUTO_FREE char *base_name = module_name(path);
	AUTO_FREE char *module = xasprintf("[%s]", base_name);
	const char *names[] = { [DSO_KERNEL] = "vmlinux",
				[DSO_MODULE] = module,
				[DSO_USER] = basename(resolved ? resolved : path) };

	*result = dso_create(kind, names[kind], NULL);
	(*result)->object.image = image;
	if (kind == DSO_USER && !has_code(&image))
		return error_remedy(error_failed("%s: holds no code", path),
				    "give the program itself, and its debug file with --search");
	TRY(read_image(loader, *result));
	if (kind == DSO_KERNEL)
		loader->release = image_kernel_release(&(*result)->object.image);
	return NULL;
}

const struct image *dso_loader_dwarf(struct dso_loader *loader, struct dso *dso)
{
	if (image_has_dwarf(&dso->object.image))
		return &dso->object.image;
	if (image_is_open(&dso->object.image))
		find_debug_file(loader, dso);
	return image_has_dwarf(&dso->debug) ? &dso->debug : NULL;
}

static bool is_running_kernel(const struct recorded_id *id)
{
	CLEANUP(input_close) struct input notes = { 0 };

	return id->size && succeeded(input_open(&notes, RUNNING_KERNEL_NOTES, NOTES_MAX_BYTES)) &&
	       memmem(notes.data, notes.size, id->bytes, id->size);
}

char *dso_loader_kallsyms(const struct dso_loader *loader, const struct recorded_id *id)
{
	if (!*loader->options->root && is_running_kernel(id))
		return xstrdup("/proc/kallsyms");

	AUTO_FREE char *saved = perf_cache(id, "kallsyms");

	return is_regular_file(saved) ? xstrdup(saved) : NULL;
}
