// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/dso_map.h"

#include "kaslr/slide.h"
#include "kprof/object/module.h"
#include "kprof/object/placement.h"

/* Modules and generated code run in the top 4 GiB, so a 32-bit offset from here reaches them. */
#define UNMAPPED_KERNEL_BASE 0xffffffff00000000
#define OR_IGNORE "%s, or --ignore-build-id if it is the same code linked again"

void dso_map_init(struct dso_map *map, struct profile_view *view,
		  const struct profile_view_options *options, const struct recording *recording)
{
	*map = (struct dso_map){ view, options, recording, .lock = PTHREAD_MUTEX_INITIALIZER };
	map->unmapped_user = profile_view_add_unknown(view, UNRESOLVED_UNMAPPED_USER);
	map->unmapped_kernel = profile_view_add_unknown(view, UNRESOLVED_UNMAPPED_KERNEL);
	map->unmapped_kernel->base = UNMAPPED_KERNEL_BASE;
}

void dso_map_deinit(struct dso_map *map)
{
	strmap_deinit(&map->index);
	texts_free(&map->keys);
	error_free(map->error);
}

/*
 * Reads kallsyms, unless the user gave a file. One from another boot, or a System.map, has the
 * kernel at another address, so @delta is set to what moves it to the recorded one.
 */
static void read_kallsyms(struct dso_map *map, uint64_t *delta)
{
	const struct kernel_map *kernel_map = &map->recording->kernel_map;
	struct profile_view *view = map->view;

	if (!view->kallsyms.symbols.len) {
		AUTO_FREE char *path =
			dso_loader_kallsyms(&view->loader, &map->recording->kernel_id);

		error_free(path ? kallsyms_index_read(&view->kallsyms, path) : NULL);
	}

	uint64_t symbol_addr =
		kernel_map->addr ? kallsyms_index_address(&view->kallsyms, kernel_map->symbol) : 0;

	*delta = symbol_addr ? kernel_map->addr - symbol_addr : 0;
	map->same_boot = !*delta && (symbol_addr || map->options->kallsyms);
}

static struct error *find_slide(struct dso_map *map, const struct dso *dso)
{
	struct profile_view *view = map->view;
	struct kallsyms_slide given;

	if (map->recording->kernel_map.addr || !map->options->kallsyms) {
		TRY(slide_from_recording(&dso->object.image, map->recording, &view->slide));
	} else {
		TRY(slide_from_kallsyms(&dso->object.image, map->options->kallsyms, &given));
		view->slide = given.slide;
	}
	view->has_slide = true;
	return NULL;
}

/*
 * An unknown slide is an error only if the user named the vmlinux. One that kprof found by itself
 * is dropped, and the kernel's addresses stay unresolved.
 */
static void locate_kernel_by_image(struct dso_map *map, struct dso *dso)
{
	struct error *error = find_slide(map, dso);

	if (!error) {
		map->kernel.slide = map->view->slide;
	} else if (dso == map->view->main) {
		map->error = error;
	} else {
		error_free(error);
		dso_unload(dso);
		dso->unresolved_reason = UNRESOLVED_HIDDEN;
	}
}

/*
 * Addresses in the dso become offsets from the kernel's start, so that they do not show the slide.
 */
static void locate_kernel_without_image(struct dso_map *map, struct dso *dso, uint64_t delta)
{
	const struct kernel_map *kernel_map = &map->recording->kernel_map;

	if (map->view->kallsyms.symbols.len && (map->same_boot || delta)) {
		map->kernel.slide = kallsyms_index_fill_kernel(&map->view->kallsyms, dso) + delta;
	} else if (kernel_map->addr) {
		dso->base = 0;
		dso->end = kernel_map->last - kernel_map->addr;
		map->kernel.slide = kernel_map->addr;
	} else {
		dso->base = (uint64_t)1 << 63;
		dso->end = UINT64_MAX;
		dso->unresolved_reason = UNRESOLVED_HIDDEN;
	}
}

static void load_kernel(struct dso_map *map)
{
	struct profile_view *view = map->view;
	struct dso *dso = view->main;
	uint64_t delta;

	if (!dso || dso->kind != DSO_KERNEL) {
		dso = profile_view_add_dso(view, dso_create(DSO_KERNEL, "vmlinux", NULL));
		dso->id = map->recording->kernel_id;
		dso_loader_load(&view->loader, dso);
	}
	read_kallsyms(map, &delta);
	if (dso->symbols)
		locate_kernel_by_image(map, dso);
	if (!dso->symbols) {
		dso_unload(dso);
		locate_kernel_without_image(map, dso, delta);
	}
	map->kernel.dso = dso;
	map->kernel.first = dso->base + map->kernel.slide;
	map->kernel.size = dso->end - dso->base;
}

static void remember_release(struct dso_map *map)
{
	if (!map->view->loader.release && map->recording->release)
		map->view->loader.release = xstrdup(map->recording->release);
}

static char *name_of(const struct mapped_file *file)
{
	if (file->kind == MAPPED_BPF || file->kind == MAPPED_TRAMPOLINE)
		return xstrdup(file->kind == MAPPED_BPF ? "[bpf]" : "[trampolines]");
	if (file->kind == MAPPED_MODULE) {
		AUTO_FREE char *base_name = module_name(file->name);

		return xasprintf("[%s]", base_name);
	}
	if (starts_with(file->name, "//") || starts_with(file->name, "[anon"))
		return xstrdup("[anonymous]");

	char *name = xstrdup(basename(file->name));

	if (ends_with(name, " (deleted)"))
		name[strlen(name) - strlen(" (deleted)")] = '\0';
	return name;
}

static bool is_main(const struct dso_map *map, const struct mapped_file *file, const char *name)
{
	const struct recorded_id *id = recording_file_id(map->recording, file);
	const struct dso *dso = map->view->main;

	if (!dso || dso->kind != (file->kind == MAPPED_MODULE ? DSO_MODULE : DSO_USER))
		return false;
	if (id &&
	    recorded_id_matches(id, dso->object.image.build_id, dso->object.image.build_id_size))
		return true;
	return (!id || map->options->loader.ignore_build_id) && strcmp(name, dso->name) == 0;
}

static void load_module(struct dso_map *map, struct dso *dso, uint64_t start)
{
	if (!map->kernel.dso)
		load_kernel(map);
	dso->base = MODULE_BASE;
	dso_loader_load(&map->view->loader, dso);
	if (!dso->symbols && map->same_boot)
		kallsyms_index_fill_module(&map->view->kallsyms, dso, start);
}

/*
 * A BPF program or a trampoline is one function that covers the whole dso. Its real size is not
 * known here, so the report shows 0.
 */
static void load_generated_code(struct dso *dso)
{
	struct symtab *symtab = &dso->object.symtab;

	symtab_add_perf(symtab, (struct symbol){ .name = dso->recorded }, OFFSET_UNKNOWN);
	dso_create_entries(dso);
	symtab->perf_functions.at->size = 0;
	dso->symbols = "recording";
}

static void load_dso(struct dso_map *map, struct dso *dso, uint64_t start)
{
	if (dso->kind == DSO_MODULE) {
		load_module(map, dso, start);
	} else if (dso->kind != DSO_USER) {
		load_generated_code(dso);
	} else if (*dso->name == '[' && strcmp(dso->name, "[vdso]") != 0) {
		dso->unresolved_reason = UNRESOLVED_ANONYMOUS;
	} else {
		dso_loader_load(&map->view->loader, dso);
	}
}

/*
 * Returns the dso for @file, and loads it if it is new. @start is the address at which a module was
 * loaded. During the scan the caller must hold the lock.
 */
static struct dso *dso_for(struct dso_map *map, const struct mapped_file *file, uint64_t start)
{
	static const enum dso_kind kinds[] = { [MAPPED_USER] = DSO_USER,
					       [MAPPED_MODULE] = DSO_MODULE,
					       [MAPPED_BPF] = DSO_BPF,
					       [MAPPED_TRAMPOLINE] = DSO_TRAMPOLINE };
	const struct recorded_id *id = recording_file_id(map->recording, file);
	struct profile_view *view = map->view;
	AUTO_FREE char *name = name_of(file);
	AUTO_FREE char *hex = text_hex(id ? id->bytes : NULL, id ? id->size : 0);
	AUTO_FREE char *key = xasprintf("%d %s %s", file->kind, hex, file->name);
	const size_t *number = strmap_get(&map->index, key);

	if (number)
		return view->dsos.at[*number];
	if (is_main(map, file, name))
		return view->main;

	struct dso *dso =
		profile_view_add_dso(view, dso_create(kinds[file->kind], name, file->name));

	vec_push(&map->keys, xstrdup(key));
	*strmap_put(&map->index, *vec_last(&map->keys)) = dso->number;
	if (id)
		dso->id = *id;
	remember_release(map);
	load_dso(map, dso, start);
	return dso;
}

static void cache_mapping(struct dso_map *map, struct dso_map_cache *cache,
			  struct mapped_range *range)
{
	pthread_mutex_lock(&map->lock);

	const struct dso *dso = dso_for(map, range->file, -range->bias);

	pthread_mutex_unlock(&map->lock);
	while (cache->dsos.len <= dso->number)
		vec_push(&cache->dsos, NULL);
	cache->dsos.at[dso->number] = dso;
	range->note = dso->number + 1;
}

static void cache_kernel(struct dso_map *map, struct dso_map_cache *cache)
{
	pthread_mutex_lock(&map->lock);
	remember_release(map);
	if (!map->kernel.dso)
		load_kernel(map);
	cache->kernel = map->kernel;
	pthread_mutex_unlock(&map->lock);
}

/*
 * On 32-bit machines the top bit is clear in kernel addresses too, so a low address that the
 * process has not mapped is looked up in the kernel's mappings.
 */
struct addr_location dso_map_find(struct dso_map *map, struct dso_map_cache *cache,
				  const struct sample *sample, uint64_t addr)
{
	const struct maps *maps = &map->recording->maps;
	const struct kernel_map *kernel_map = &map->recording->kernel_map;
	const struct kernel_range *kernel = &cache->kernel;
	bool upper = (int64_t)addr < 0;
	struct mapped_range *range = maps_find(
		maps, &cache->spans, upper ? KERNEL_PID : sample->pid, sample->time, addr);

	if (!range->file && !upper)
		range = maps_find(maps, &cache->spans, KERNEL_PID, sample->time, addr);
	if (range->file) {
		if (!range->note)
			cache_mapping(map, cache, range);

		const struct dso *dso = cache->dsos.at[range->note - 1];

		return (struct addr_location){ dso, dso_offset_address(dso, addr + range->bias) };
	}
	if (!upper && !(kernel_map->addr && addr >= kernel_map->addr && addr <= kernel_map->last))
		return (struct addr_location){ map->unmapped_user, UINT64_MAX };
	if (!kernel->dso)
		cache_kernel(map, cache);
	if (addr - kernel->first < kernel->size)
		return (struct addr_location){ kernel->dso, addr - kernel->slide };
	return (struct addr_location){ map->unmapped_kernel, addr };
}

uint64_t dso_map_find_late_module(struct dso_map *map, uint64_t dso_addr)
{
	const struct profile_view *view = map->view;

	if (!map->same_boot || dso_at(view, dso_addr) != map->unmapped_kernel)
		return dso_addr;

	uint64_t addr = dso_addr_unpack(view, dso_addr), start;
	const char *module = kallsyms_index_module_at(&view->kallsyms, addr, &start);

	if (!module)
		return dso_addr;

	struct mapped_file file = { .name = module, .kind = MAPPED_MODULE };
	const struct dso *dso = dso_for(map, &file, start);

	return dso_addr_pack(dso, dso_offset_address(dso, addr - start));
}

static struct error *check_kernel(struct dso_map *map)
{
	struct profile_view *view = map->view;
	enum matched_by matched_by;
	struct error *error =
		slide_check_kernel(&view->main->object.image, map->recording, &matched_by);

	if (error && !map->options->loader.ignore_build_id)
		return error_remedy(error, OR_IGNORE, error->remedy);
	if (error)
		profile_view_warn(view, view->main, "%s", error->message);
	error_free(error);
	error = map->error;
	map->error = NULL;
	return error;
}

struct error *dso_map_check(struct dso_map *map)
{
	const struct dso *dso = map->view->main;
	const struct mapped_file *file;
	bool same_name = false;

	if (!dso || dso->kind == DSO_KERNEL)
		return dso && image_is_open(&dso->object.image) ? check_kernel(map) : NULL;
	for (size_t i = 0; (file = maps_file(&map->recording->maps, i)); i++) {
		AUTO_FREE char *name = name_of(file);

		if (is_main(map, file, name))
			return NULL;
		same_name |= strcmp(name, dso->name) == 0;
	}
	if (same_name)
		return error_remedy(error_refused("%s: recorded on another build of %s",
						  map->recording->path, dso->object.image.path),
				    OR_IGNORE, "give the file that was running");
	return error_remedy(error_refused("%s: nothing in it has the name or build-id of %s",
					  map->recording->path, dso->object.image.path),
			    "leave the binary out, to see all that ran");
}
