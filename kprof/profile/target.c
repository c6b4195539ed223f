// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/target.h"

#include "kprof/object/module.h"
#include "kprof/object/placement.h"
#include "kprof/profile/branch_counts.h"
#include "lib/base/text.h"

static struct error *check_kind(const struct object *binary)
{
	const struct image *image = &binary->image;

	if (image->type == ET_REL && !image_section(image, THIS_MODULE_SECTION) &&
	    !image_is_kernel_object(image))
		return error_remedy(
			error_failed("%s: is an object file, not a module", image->path),
			"give the finished .ko file, or the vmlinux or program that it is linked into");
	if (image->machine != EM_X86_64 || !image->is_64bit)
		return error_failed(
			"%s: profiles are made for x86-64 only; `kprof slide` and `kprof dump` take other machines",
			image->path);
	if (!image->symtab)
		return error_remedy(error_failed("%s: has no symbols", image->path),
				    "give the file as it was before stripping");
	if (!binary->bat.len &&
	    (image_section(image, ".note.bolt_info") || image_section(image, BAT_SECTION)))
		return error_remedy(
			error_failed("%s: was already rewritten by BOLT", image->path),
			"use the original binary; `kprof convert` also takes a program that was rewritten with --enable-bat");
	return NULL;
}

uint64_t profile_code_base(const struct object *binary)
{
	if (binary->is_kernel)
		return KERNEL_BASE;
	return image_code_bounds(&binary->image).addr - LOCATION_FIRST_ADDRESS;
}

struct error *profile_require_target(const struct object *binary)
{
	const struct image *image = &binary->image;
	struct range code = image_code_bounds(image);

	TRY(check_kind(binary));
	if (!code.end)
		return error_remedy(
			error_failed("%s: holds no code", image->path),
			"give the whole binary; `eu-unstrip STRIPPED %s -o WHOLE` joins a separate debug file to its code",
			image->path);
	if (code.addr < LOCATION_FIRST_ADDRESS ||
	    code.end - profile_code_base(binary) > CODE_SPAN_MAX)
		return error_failed(
			"%s: its code starts at address 0 or covers more than the limit of 2 GiB",
			image->path);
	return NULL;
}

struct error *profile_open_target(struct object *binary, const char *path)
{
	TRY(object_open(binary, path));
	return profile_prepare_target(binary);
}

struct error *profile_prepare_target(struct object *binary)
{
	if (image_is_kernel_object(&binary->image))
		return error_remedy(
			error_failed("%s: is a kernel before its link", binary->image.path),
			"give the vmlinux that it is linked into");
	if (object_is_relocatable(binary))
		TRY(module_place(&binary->image, PLACE_AS_LOADED));
	object_init(binary);
	return profile_require_target(binary);
}

void profile_set_target(struct profile *profile, const struct object *binary)
{
	const struct image *image = &binary->image;
	const byte_vec *old_id = &binary->map.old_build_id;

	profile->meta_state = META_PRESENT;
	if (binary->is_restored && old_id->len)
		profile->meta.build_id = text_hex(old_id->at, old_id->len);
	else if (image->build_id)
		profile->meta.build_id = text_hex(image->build_id, image->build_id_size);
	if (!object_is_module(binary)) {
		profile->meta.release = image_kernel_release(image);
		return;
	}
	profile->meta.release = module_release(image);
	if (!profile->meta.module)
		profile->meta.module = module_image_name(image);
}
