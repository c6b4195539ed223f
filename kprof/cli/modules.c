// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/profiles.h"
#include "kprof/object/module.h"
#include "kprof/retarget/parts.h"

static const char help[] =
	"usage: kprof modules PROFILE [FILE...] [OPTION...]\n\n"
	"Says which modules have a profile. With no FILE, it lists the modules that were recorded.\n"
	"Otherwise it prints a digest and the path of each FILE that has one, even if its code was\n"
	"built in when it was recorded. The digest changes when that file's part of the profile does.\n"
	"A FILE is a module or a vmlinux, or the .o file that one is linked from.\n\n"
	"  --modules PATH  take the files from this directory or modules.order\n"
	"  --json          print the list as JSON\n";

static void list_recorded(const struct profile *profile, json_t *list)
{
	const struct meta *meta = &profile->meta;
	const struct profile *parts = meta->module ? profile : meta->modules.at;

	for (size_t i = 0; i < (meta->module ? 1 : meta->modules.len); i++)
		if (list)
			json_array_append_new(list, cli_module_json(&parts[i]));
		else
			cli_print("%14" PRIu64 " in %5zu functions  %s",
				  (uint64_t)fdata_total(&parts[i].fdata),
				  parts[i].meta.functions.len, parts[i].meta.module);
}

/* Adds to @list, or prints if that is NULL. */
static struct error *list_file(const struct part_index *index, const char *path, bool is_listed,
			       json_t *list)
{
	CLEANUP(image_close) struct image image = { 0 };
	CLEANUP(profile_deinit) struct profile part = { 0 };

	TRY(is_listed ? module_open_symbols(&image, path) : image_open(&image, path));
	part_index_select(index, &image, &part);
	if (!part_has_weight(&part))
		return NULL;

	AUTO_FREE char *digest = part_digest(&part);

	if (list)
		json_array_append_new(
			list, json_pack("{so ss}", "path", json_for_text(path), "digest", digest));
	else
		cli_print("%s %s", digest, path);
	return NULL;
}

static struct error *list_files(const struct profile *profile, char **paths, const char *modules,
				json_t *list)
{
	CLEANUP(texts_free) text_vec listed = { 0 };
	CLEANUP(part_index_deinit) struct part_index index;

	part_index_init(&index, profile);
	if (modules)
		TRY(module_list_given(&listed, modules));
	for (; *paths; paths++)
		TRY(list_file(&index, *paths, false, list));
	vec_for_each(path, &listed)
		TRY(list_file(&index, *path, true, list));
	return NULL;
}

static struct error *run(int argc, char **argv)
{
	static const struct option known[] = {
		{ "modules", required_argument, NULL, 'M' },
		{ "json", no_argument, NULL, 'J' },
		{ 0 },
	};
	CLEANUP(profile_deinit) struct profile profile = { 0 };
	const char *modules = NULL;
	bool json = false;

	for (int option; (option = getopt_long(argc, argv, ":", known, NULL)) != -1;) {
		if (option == 'M')
			modules = optarg;
		else if (option == 'J')
			json = true;
		else
			return cli_option_error(argv, option);
	}
	TRY(cli_operands(argc, argv, 1, argc, "PROFILE"));
	TRY(profile_read(&profile, argv[optind]));

	json_auto_t *list = json ? json_array() : NULL;

	if (modules || argc - optind > 1)
		TRY(list_files(&profile, argv + optind + 1, modules, list));
	else
		list_recorded(&profile, list);
	if (json)
		cli_print_json(json_pack("{sO}", "modules", list));
	return NULL;
}

const struct command modules_command = { "modules", "list the modules that have a profile", help,
					 run };
