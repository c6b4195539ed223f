// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/convert/binary.h"

#include "kprof/convert/trace.h"
#include "sections/table.h"

/* The kernel, its modules and the code that it generates all run in the top 2 GiB. */
#define KERNEL_BASE 0xffffffff80000000

static struct error *check_usable(const struct image *image)
{
	if (image->type == ET_REL)
		return error_remedy(
			error_failed("%s: BOLT cannot take a module or other object file",
				     image->path),
			"build the module into the kernel, and convert for vmlinux");
	if (image->machine != EM_X86_64 || !image->is_64bit)
		return error_failed(
			"%s: profiles are made for x86-64 only; `kprof slide` and `kprof dump` take other machines",
			image->path);
	if (!image->symtab)
		return error_remedy(error_failed("%s: has no symbols", image->path),
				    "give the file as it was before stripping");
	if (image_section(image, ".note.bolt_info") || image_section(image, ".note.bolt_bat"))
		return error_remedy(
			error_failed("%s: was already rewritten by BOLT", image->path),
			"record the original binary; or use perf2bolt, if this one was made with --enable-bat");
	return NULL;
}

static struct error *find_base(struct binary *binary)
{
	uint64_t first = UINT64_MAX, end = 0;

	vec_for_each(section, &binary->image.sections) {
		if (section_is_code(section) && section->size) {
			first = MIN(first, section->addr);
			end = MAX(end, section->addr + section->size);
		}
	}
	if (!end)
		return error_remedy(error_failed("%s: holds no code", binary->image.path),
				    "give the whole binary, not its separate debug file");
	binary->is_kernel = first >= KERNEL_BASE;
	binary->base = binary->is_kernel ? KERNEL_BASE : first - PLACE_FIRST_ADDRESS;
	if (first < PLACE_FIRST_ADDRESS || end - binary->base > BINARY_MAX_SPAN)
		return error_failed(
			"%s: its code starts at address 0 or spans more than the limit of 2 GiB",
			binary->image.path);
	return NULL;
}

struct error *binary_open(struct binary *binary, const char *path)
{
	*binary = (struct binary){ 0 };
	TRY(image_open(&binary->image, path));
	TRY(check_usable(&binary->image));
	return find_base(binary);
}

static void add_patches(struct binary *binary, const struct table *table, enum patch_kind kind)
{
	if (table->problem || table->misfits) {
		vec_push(&binary->unread_tables, table->name);
		return;
	}
	for (size_t i = 0; i < table->count; i++) {
		struct patch_site site = { .addr = table_get(table, i, FIELD_SITE),
					   .size = 1,
					   .kind = kind };

		if (table->id == TABLE_STATIC_KEYS)
			site.target = table_get(table, i, FIELD_TARGET);
		else if (table->id == TABLE_ALTERNATIVES)
			site.size = alternative_site_length(table, i);
		else if (table->id == TABLE_PARAVIRT)
			site.size = paravirt_site_length(table, i);
		if (site.addr && site.size)
			vec_push(&binary->patches, site);
	}
}

void binary_analyse(struct binary *binary)
{
	static const uint8_t kinds[] = {
		[TABLE_ALTERNATIVES] = PATCH_ANYTHING,	[TABLE_PARAVIRT] = PATCH_ANYTHING,
		[TABLE_STATIC_KEYS] = PATCH_STATIC_KEY, [TABLE_STATIC_CALLS] = PATCH_TARGET,
		[TABLE_RETPOLINE_SITES] = PATCH_TARGET, [TABLE_RETURN_SITES] = PATCH_RETURN,
		[TABLE_FTRACE_SITES] = PATCH_TARGET,
	};
	AUTO_VEC table_vec tables = { 0 };

	functions_init(&binary->functions, &binary->image);
	if (!binary->is_kernel)
		return;
	tables_find(&tables, &binary->image);
	for (size_t id = 0; id < ARRAY_SIZE(kinds); id++)
		if (kinds[id])
			add_patches(binary, &tables.at[id], kinds[id]);
	vec_for_each(function, &binary->functions.list)
		if (starts_with(function->symbol->name, "__SCT__"))
			vec_push(&binary->patches,
				 (struct patch_site){ function->addr, 0,
						      MIN(function->size, UINT8_MAX),
						      PATCH_TARGET });
	vec_sort_by_key(&binary->patches);
}

void binary_close(struct binary *binary)
{
	vec_free(&binary->patches);
	vec_free(&binary->unread_tables);
	functions_deinit(&binary->functions);
	image_close(&binary->image);
}

/* Going by the offset is right whatever the linker's alignment, and wherever it was loaded. */
uint64_t binary_address(const struct binary *binary, uint64_t offset)
{
	vec_for_each(segment, &binary->image.segments)
		if ((segment->flags & PF_X) && offset - segment->offset < segment->file_size)
			return segment->addr + (offset - segment->offset);
	return 0;
}

bool function_is_padding(const struct function *function)
{
	return starts_with(function->symbol->name, "__pfx_") ||
	       starts_with(function->symbol->name, "__cfi_");
}

bool function_takes_interrupts(const struct function *function, uint64_t addr)
{
	static const char *const handlers[] = { "asm_exc_", "asm_sysvec_", "asm_fred_entrypoint_",
						"xen_asm_exc_" };
	const char *name = function->symbol->name;

	for (size_t i = 0; addr == function->addr && i < ARRAY_SIZE(handlers); i++)
		if (starts_with(name, handlers[i]))
			return true;
	/* These hold a stub for each vector. */
	return strcmp(name, "irq_entries_start") == 0 ||
	       strcmp(name, "spurious_entries_start") == 0 ||
	       strcmp(name, "__irqentry_text_start") == 0;
}
