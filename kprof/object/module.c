// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/module.h"

#include <libkmod.h>

char *module_name(const char *recorded)
{
	const char *start = *recorded == '[' ? recorded + 1 : basename(recorded);
	char *name = xstrndup(start, strcspn(start, ".]"));

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static bool is_built_for(const struct kmod_module *module, const char *release)
{
	struct kmod_list *info = NULL, *item;
	bool matches = false;

	if (kmod_module_get_info(module, &info) < 0)
		return false;
	kmod_list_foreach(item, info)
	{
		const char *value = kmod_module_info_get_value(item);

		if (strcmp(kmod_module_info_get_key(item), "vermagic") == 0)
			matches = starts_with(value, release) &&
				  strcspn(value, " ") == strlen(release);
	}
	kmod_module_info_free_list(info);
	return matches;
}

/* A context remembers modules by name, so each attempt has its own. */
static char *try_module(int (*open_module)(struct kmod_ctx *, const char *, struct kmod_module **),
			const char *what, const char *folder, const char *release)
{
	const char *no_configuration = NULL;
	struct kmod_ctx *context = kmod_new(folder, &no_configuration);
	struct kmod_module *module = NULL;
	char *path = NULL;

	if (!context)
		return NULL;
	kmod_set_log_priority(context, 0);
	if (open_module(context, what, &module) == 0) {
		if (kmod_module_get_path(module) && is_built_for(module, release))
			path = xstrdup(kmod_module_get_path(module));
		kmod_module_unref(module);
	}
	kmod_unref(context);
	return path;
}

char *module_find(const char *recorded, const char *root, const char *release)
{
	AUTO_FREE char *folder = xasprintf("%s/lib/modules/%s", root, release);
	AUTO_FREE char *rooted = xasprintf("%s%s", root, recorded);
	AUTO_FREE char *name = module_name(recorded);
	char *path = *recorded == '/' ?
			     try_module(kmod_module_new_from_path, rooted, folder, release) :
			     NULL;

	return path ? path : try_module(kmod_module_new_from_name, name, folder, release);
}
