// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/atlas.h"

#include "kaslr/slide.h"
#include "kprof/object/module.h"
#include "kprof/object/placement.h"

/* Modules and generated code are in the top 4 GiB. */
#define UNMAPPED_KERNEL_BASE 0xffffffff00000000
#define OR_IGNORE "%s, or --ignore-build-id if it is the same code linked again"

void atlas_init(struct atlas *atlas, struct view *view, const struct view_options *options,
		const struct recording *recording)
{
	*atlas = (struct atlas){ view, options, recording, .lock = PTHREAD_MUTEX_INITIALIZER };
	atlas->unmapped_user = view_add_unknown(view, LOSS_UNMAPPED_USER);
	atlas->unmapped_kernel = view_add_unknown(view, LOSS_UNMAPPED_KERNEL);
	atlas->unmapped_kernel->base = UNMAPPED_KERNEL_BASE;
}

void atlas_deinit(struct atlas *atlas)
{
	strmap_deinit(&atlas->index);
	texts_free(&atlas->keys);
	error_free(atlas->error);
}

/* kallsyms from another boot, or System.map, is moved to where the recording has the kernel. */
static void read_kallsyms(struct atlas *atlas, uint64_t *shift)
{
	const struct kernel_map *map = &atlas->recording->kernel_map;
	struct view *view = atlas->view;

	if (!view->ksyms.list.len) {
		AUTO_FREE char *path = finder_kallsyms(&view->finder, &atlas->recording->kernel_id);

		error_free(path ? ksyms_read(&view->ksyms, path) : NULL);
	}

	uint64_t listed = map->addr ? ksyms_address(&view->ksyms, map->symbol) : 0;

	*shift = listed ? map->addr - listed : 0;
	atlas->same_boot = !*shift && (listed || atlas->options->kallsyms);
}

static struct error *find_slide(struct atlas *atlas, const struct unit *unit)
{
	struct view *view = atlas->view;
	struct kallsyms_slide given;

	if (atlas->recording->kernel_map.addr || !atlas->options->kallsyms) {
		TRY(slide_from_recording(&unit->image, atlas->recording, &view->slide));
	} else {
		TRY(slide_from_kallsyms(&unit->image, atlas->options->kallsyms, &given));
		view->slide = given.slide;
	}
	view->has_slide = true;
	return NULL;
}

/* A kernel that was not asked for may go without names. */
static void place_kernel_image(struct atlas *atlas, struct unit *unit)
{
	struct error *error = find_slide(atlas, unit);

	if (!error) {
		atlas->kernel.slide = atlas->view->slide;
	} else if (unit == atlas->view->main) {
		atlas->error = error;
	} else {
		error_free(error);
		unit->routines.len = 0;
		unit->symbols = NULL;
		unit->loss = LOSS_HIDDEN;
		image_close(&unit->image);
	}
}

static void place_kernel_without_image(struct atlas *atlas, struct unit *unit, uint64_t shift)
{
	const struct kernel_map *map = &atlas->recording->kernel_map;

	if (atlas->view->ksyms.list.len && (atlas->same_boot || shift)) {
		atlas->kernel.slide = ksyms_fill_kernel(&atlas->view->ksyms, unit) + shift;
	} else if (map->addr) {
		unit->base = 0;
		unit->end = map->last - map->addr;
		atlas->kernel.slide = map->addr;
	} else {
		unit->base = (uint64_t)1 << 63;
		unit->end = UINT64_MAX;
		unit->loss = LOSS_HIDDEN;
	}
}

static void load_kernel(struct atlas *atlas)
{
	struct view *view = atlas->view;
	struct unit *unit = view->main;
	uint64_t shift;

	if (!unit || unit->kind != UNIT_KERNEL) {
		unit = view_add_unit(view, unit_create(UNIT_KERNEL, "vmlinux", NULL));
		unit->id = atlas->recording->kernel_id;
		finder_load(&view->finder, unit);
	}
	read_kallsyms(atlas, &shift);
	if (unit->symbols)
		place_kernel_image(atlas, unit);
	if (!unit->symbols) {
		image_close(&unit->image);
		place_kernel_without_image(atlas, unit, shift);
	}
	atlas->kernel.unit = unit;
	atlas->kernel.first = unit->base + atlas->kernel.slide;
	atlas->kernel.size = unit->end - unit->base;
}

static void note_release(struct atlas *atlas)
{
	if (!atlas->view->finder.release && atlas->recording->release)
		atlas->view->finder.release = xstrdup(atlas->recording->release);
}

static char *name_of(const struct mapped_file *object)
{
	if (object->kind == MAPPED_BPF || object->kind == MAPPED_TRAMPOLINE)
		return xstrdup(object->kind == MAPPED_BPF ? "[bpf]" : "[trampolines]");
	if (object->kind == MAPPED_MODULE) {
		AUTO_FREE char *stem = module_name(object->name);

		return xasprintf("[%s]", stem);
	}
	if (starts_with(object->name, "//") || starts_with(object->name, "[anon"))
		return xstrdup("[anonymous]");

	char *name = xstrdup(basename(object->name));

	if (ends_with(name, " (deleted)"))
		name[strlen(name) - strlen(" (deleted)")] = '\0';
	return name;
}

static bool is_main(const struct atlas *atlas, const struct mapped_file *object, const char *name)
{
	const struct recorded_id *id = recording_file_id(atlas->recording, object);
	const struct unit *unit = atlas->view->main;

	if (!unit || unit->kind != (object->kind == MAPPED_MODULE ? UNIT_MODULE : UNIT_USER))
		return false;
	if (id && recorded_id_matches(id, unit->image.build_id, unit->image.build_id_size))
		return true;
	return (!id || atlas->options->finder.ignore_build_id) && strcmp(name, unit->name) == 0;
}

static void load_module(struct atlas *atlas, struct unit *unit, uint64_t start)
{
	if (!atlas->kernel.unit)
		load_kernel(atlas);
	unit->base = MODULE_BASE;
	finder_load(&atlas->view->finder, unit);
	if (!unit->symbols && atlas->same_boot)
		ksyms_fill_module(&atlas->view->ksyms, unit, start);
}

static void load_unit(struct atlas *atlas, struct unit *unit, uint64_t start)
{
	if (unit->kind == UNIT_MODULE) {
		load_module(atlas, unit, start);
	} else if (unit->kind != UNIT_USER) {
		unit_add_symbol(unit, 0, 0, SPOT_NOWHERE, unit->recorded, STB_GLOBAL, true);
		unit_settle(unit);
		unit->routines.at->size = 0;
		unit->symbols = "recording";
	} else if (*unit->name == '[' && strcmp(unit->name, "[vdso]") != 0) {
		unit->loss = LOSS_ANONYMOUS;
	} else {
		finder_load(&atlas->view->finder, unit);
	}
}

/* Called with the lock held. @start is where a module was loaded. */
static struct unit *unit_for(struct atlas *atlas, const struct mapped_file *object, uint64_t start)
{
	static const enum unit_kind kinds[] = { [MAPPED_USER] = UNIT_USER,
						[MAPPED_MODULE] = UNIT_MODULE,
						[MAPPED_BPF] = UNIT_BPF,
						[MAPPED_TRAMPOLINE] = UNIT_TRAMPOLINE };
	const struct recorded_id *id = recording_file_id(atlas->recording, object);
	struct view *view = atlas->view;
	AUTO_FREE char *name = name_of(object);
	AUTO_FREE char *hex = text_hex(id ? id->bytes : NULL, id ? id->size : 0);
	AUTO_FREE char *key = xasprintf("%d %s %s", object->kind, hex, object->name);
	const size_t *number = strmap_get(&atlas->index, key);

	if (number)
		return view->units.at[*number];
	if (is_main(atlas, object, name))
		return view->main;

	struct unit *unit =
		view_add_unit(view, unit_create(kinds[object->kind], name, object->name));

	vec_push(&atlas->keys, xstrdup(key));
	*strmap_put(&atlas->index, *vec_last(&atlas->keys)) = unit->number;
	if (id)
		unit->id = *id;
	note_release(atlas);
	load_unit(atlas, unit, start);
	return unit;
}

static void meet(struct atlas *atlas, struct atlas_reader *reader, struct mapped_range *span)
{
	pthread_mutex_lock(&atlas->lock);

	const struct unit *unit = unit_for(atlas, span->object, -span->bias);

	pthread_mutex_unlock(&atlas->lock);
	while (reader->units.len <= unit->number)
		vec_push(&reader->units, NULL);
	reader->units.at[unit->number] = unit;
	span->note = unit->number + 1;
}

static void meet_kernel(struct atlas *atlas, struct atlas_reader *reader)
{
	pthread_mutex_lock(&atlas->lock);
	note_release(atlas);
	if (!atlas->kernel.unit)
		load_kernel(atlas);
	reader->kernel = atlas->kernel;
	pthread_mutex_unlock(&atlas->lock);
}

/* No address bit tells kernel from user space on every machine, so the mappings decide. */
struct whereabouts atlas_find(struct atlas *atlas, struct atlas_reader *reader,
			      const struct sample *sample, uint64_t addr)
{
	const struct maps *maps = &atlas->recording->maps;
	const struct kernel_map *map = &atlas->recording->kernel_map;
	const struct kernel_range *kernel = &reader->kernel;
	bool upper = (int64_t)addr < 0;
	struct mapped_range *span = maps_find(maps, &reader->spans,
					      upper ? KERNEL_PID : sample->pid, sample->time, addr);

	if (!span->object && !upper)
		span = maps_find(maps, &reader->spans, KERNEL_PID, sample->time, addr);
	if (span->object) {
		if (!span->note)
			meet(atlas, reader, span);

		const struct unit *unit = reader->units.at[span->note - 1];

		return (struct whereabouts){ unit, unit_offset_address(unit, addr + span->bias) };
	}
	if (!upper && !(map->addr && addr >= map->addr && addr <= map->last))
		return (struct whereabouts){ atlas->unmapped_user, UINT64_MAX };
	if (!kernel->unit)
		meet_kernel(atlas, reader);
	if (addr - kernel->first < kernel->size)
		return (struct whereabouts){ kernel->unit, addr - kernel->slide };
	return (struct whereabouts){ atlas->unmapped_kernel, addr };
}

uint64_t atlas_adopt(struct atlas *atlas, uint64_t spot)
{
	const struct view *view = atlas->view;
	uint64_t addr = spot_address(view, spot);
	const struct ksym *symbol =
		atlas->same_boot && spot_unit(view, spot) == atlas->unmapped_kernel ?
			ksyms_in_module_at(&view->ksyms, addr) :
			NULL;

	if (!symbol)
		return spot;

	uint64_t start = ksyms_module_start(&view->ksyms, symbol->module);
	struct mapped_file object = { .name = symbol->module, .kind = MAPPED_MODULE };
	const struct unit *unit = unit_for(atlas, &object, start);

	return unit_spot(unit, unit_offset_address(unit, addr - start));
}

static struct error *check_kernel(struct atlas *atlas)
{
	struct view *view = atlas->view;
	enum evidence evidence;
	struct error *error = slide_check_kernel(&view->main->image, atlas->recording, &evidence);

	if (error && !atlas->options->finder.ignore_build_id)
		return error_remedy(error, OR_IGNORE, error->remedy);
	if (error)
		view_warn(view, "%s", error->message);
	error_free(error);
	error = atlas->error;
	atlas->error = NULL;
	return error;
}

struct error *atlas_check(struct atlas *atlas)
{
	const struct unit *unit = atlas->view->main;
	const struct mapped_file *object;
	bool same_name = false;

	if (!unit || unit->kind == UNIT_KERNEL)
		return unit && image_is_open(&unit->image) ? check_kernel(atlas) : NULL;
	for (size_t i = 0; (object = maps_file(&atlas->recording->maps, i)); i++) {
		AUTO_FREE char *name = name_of(object);

		if (is_main(atlas, object, name))
			return NULL;
		same_name |= strcmp(name, unit->name) == 0;
	}
	if (same_name)
		return error_remedy(error_refused("%s: recorded on another build of %s",
						  atlas->recording->path, unit->image.path),
				    OR_IGNORE, "give the file that was running");
	return error_remedy(error_refused("%s: nothing in it has the name or build-id of %s",
					  atlas->recording->path, unit->image.path),
			    "leave the binary out, to see all that ran");
}
