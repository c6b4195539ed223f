// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/kernel.h"

static struct error *wrong_file(const struct image *image, const char *rule, const char *cause,
				const char *remedy)
{
	return error_remedy(error_rule(rule, error_failed("%s: %s", image->path, cause)), "%s",
			    remedy);
}

static struct error *require_kernel(const struct image *image)
{
	const struct section *text = image_section(image, ".text");

	if (image->type == ET_REL)
		return wrong_file(image, "input.module",
				  "this is a module or an object file, not a vmlinux",
				  "BOLT takes only the linked kernel; build hot modules in (=y)");
	if (image->machine != EM_X86_64 || !image->is_64bit)
		return wrong_file(
			image, "input.architecture",
			image->machine == EM_AARCH64 ?
				"this is an arm64 file, and BOLT rewrites only x86-64 kernels" :
				"this is not an x86-64 file, and BOLT rewrites no other kernels",
			"build the kernel without BOLT on this architecture");
	if (!image->symbols.len)
		return wrong_file(image, "input.stripped", "the symbols were stripped",
				  VMLINUX_REMEDY);
	if (!image_is_kernel(image))
		return wrong_file(image, "input.not-a-kernel",
				  "not a Linux kernel: it has no _stext or no linux_banner",
				  VMLINUX_REMEDY);
	if (!text || !section_is_code(text))
		return wrong_file(
			image, "input.no-code", "the file holds no code",
			"give the whole vmlinux, not one from `objcopy --only-keep-debug`");
	return NULL;
}

struct error *kernel_load(struct object *kernel)
{
	TRY(require_kernel(&kernel->image));
	object_init(kernel);
	kernel->text = image_section(&kernel->image, ".text");
	TRY(relocs_read(&kernel->relocs, &kernel->image));
	object_load_symtab(kernel);
	object_load_sites(kernel, ALL_TABLES);
	kernel->orc_error = orc_read(&kernel->orc, &kernel->image);
	return NULL;
}

struct error *kernel_open(struct object *kernel, const char *path)
{
	TRY(object_open(kernel, path));
	return kernel_load(kernel);
}

struct error *kernel_require_sound(const struct object *kernel)
{
	size_t unsorted = orc_first_unsorted(&kernel->orc.entries);

	TRY(error_remedy(tables_require_sound(&kernel->tables, &kernel->image),
			 "`kprof check` lists the entries"));
	if (kernel->orc_error)
		return error_refused("%s", kernel->orc_error->message);
	if (unsorted)
		return error_remedy(error_refused("%s: ORC entry %zu is out of order",
						  kernel->image.path, unsorted),
				    "use the vmlinux as it is after scripts/sorttable has run");
	return NULL;
}

bool kernel_has_relocs(const struct object *kernel)
{
	return section_has_relocs(&kernel->image, kernel->text);
}

bool kernel_is_rewritten(const struct object *kernel)
{
	return image_section(&kernel->image, CODE_MAP_SECTION) ||
	       image_section(&kernel->image, ".note.bolt_info");
}
