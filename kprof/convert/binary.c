// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/convert/binary.h"

#include "kprof/profile/branch_counts.h"
#include "lib/base/cursor.h"
#include "lib/base/text.h"
#include "sections/table.h"

/* The kernel, its modules and the code that it generates all run in the top 2 GiB. */
#define KERNEL_BASE 0xffffffff80000000
#define INDEX_SHIFT 10
/* A kCFI check is mov, add and je, then the ud2 that its table names. */
#define CFI_BEFORE_TRAP 12
#define CFI_SIZE 14
#define OPCODE_TEST_BYTE 0xf6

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
		return error_remedy(
			error_failed("%s: holds no code", binary->image.path),
			"give the whole binary; `eu-unstrip STRIPPED %s -o WHOLE` joins a separate debug file to its code",
			binary->image.path);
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

/* The target of the five-byte jump at @addr, or 0 if there is none. */
static uint64_t long_jump_target(const struct image *image, uint64_t addr)
{
	const uint8_t *bytes = image_bytes(image, addr, 5);

	return bytes && *bytes == 0xe9 ? addr + 5 + load_s32(bytes + 1) : 0;
}

/* In the file, static_cpu_has() jumps out to a test. One replacement jumps to the "no" side. */
static void add_feature_test(struct binary *binary, const struct table *table, size_t index)
{
	uint64_t site = table_get(table, index, FIELD_SITE);
	uint64_t test = long_jump_target(&binary->image, site);
	const uint8_t *opcode = test ? image_bytes(&binary->image, test, 1) : NULL;

	if (!opcode || *opcode != OPCODE_TEST_BYTE || alternative_site_length(table, index) != 5 ||
	    alternative_replacement_length(table, index) != 5)
		return;

	uint64_t target = long_jump_target(&binary->image, table_get(table, index, FIELD_TARGET));

	if (target && binary_function_at(binary, test) != binary_function_at(binary, site))
		vec_push(&binary->patches, (struct patch_site){ site, target, 1, PATCH_FEATURE });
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
		else if (table->id == TABLE_CFI_TRAPS && site.addr)
			site = (struct patch_site){ site.addr - CFI_BEFORE_TRAP, 0, CFI_SIZE,
						    kind };
		if (site.addr && site.size)
			vec_push(&binary->patches, site);
		if (table->id == TABLE_ALTERNATIVES)
			add_feature_test(binary, table, i);
	}
}

static void add_fixups(struct binary *binary, const struct table *table)
{
	for (size_t i = 0; !table->misfits && i < table->count; i++)
		vec_push(&binary->fixups, table_get(table, i, FIELD_TARGET));
}

static enum role kernel_role(const char *name)
{
	static const struct {
		const char *prefix;
		enum role role;
	} roles[] = {
		{ "__pfx_", ROLE_PADDING },
		{ "__cfi_", ROLE_PADDING },
		{ "asm_exc_", ROLE_HANDLER },
		{ "asm_sysvec_", ROLE_HANDLER },
		{ "asm_fred_entrypoint_", ROLE_HANDLER },
		{ "xen_asm_exc_", ROLE_HANDLER },
		{ "irq_entries_start", ROLE_STUBS },
		{ "spurious_entries_start", ROLE_STUBS },
		{ "__irqentry_text_start", ROLE_STUBS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (*name == *roles[i].prefix && starts_with(name, roles[i].prefix))
			return roles[i].role;
	return ROLE_NONE;
}

static void index_functions(struct binary *binary)
{
	const struct function *all = binary->functions.list.at;
	size_t count = binary->functions.list.len, current = 0;

	binary->roles = xcalloc(count, 1);
	for (size_t i = 0; binary->is_kernel && i < count; i++)
		binary->roles[i] = kernel_role(all[i].symbol->name);
	if (!count)
		return;

	uint64_t span = all[count - 1].addr + all[count - 1].max_size - all->addr;

	for (uint64_t slot = 0; slot <= (span >> INDEX_SHIFT) + 1; slot++) {
		while (current + 1 < count &&
		       all[current + 1].addr - all->addr <= slot << INDEX_SHIFT)
			current++;
		vec_push(&binary->index, current);
	}
}

void binary_analyse(struct binary *binary)
{
	static const uint8_t kinds[] = {
		[TABLE_ALTERNATIVES] = PATCH_ANYTHING,	[TABLE_PARAVIRT] = PATCH_ANYTHING,
		[TABLE_STATIC_KEYS] = PATCH_STATIC_KEY, [TABLE_STATIC_CALLS] = PATCH_TARGET,
		[TABLE_RETPOLINE_SITES] = PATCH_TARGET, [TABLE_RETURN_SITES] = PATCH_RETURN,
		[TABLE_FTRACE_SITES] = PATCH_TARGET,	[TABLE_CFI_TRAPS] = PATCH_CFI,
	};
	AUTO_VEC table_vec tables = { 0 };

	functions_init(&binary->functions, &binary->image);
	index_functions(binary);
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
	add_fixups(binary, &tables.at[TABLE_EXCEPTIONS]);
	vec_sort_by_key(&binary->patches);
	vec_sort_by_key(&binary->fixups);
}

struct error *binary_restore(struct binary *binary)
{
	struct restoration *restoration = &binary->restoration;

	TRY(restoration_init(restoration, &binary->functions));
	if (!restoration->functions.len)
		return NULL;
	vec_for_each(site, &binary->patches) {
		const struct piece *piece = restoration_piece(restoration, site->addr);
		uint64_t before_glue = piece && site->target ? piece_old_target(piece) : 0;

		site->addr = restoration_address(restoration, site->addr);
		site->target =
			before_glue ? before_glue : restoration_address(restoration, site->target);
	}
	vec_for_each(fixup, &binary->fixups)
		*fixup = restoration_address(restoration, *fixup);
	vec_sort_by_key(&binary->patches);
	vec_sort_by_key(&binary->fixups);
	return NULL;
}

void binary_close(struct binary *binary)
{
	restoration_deinit(&binary->restoration);
	vec_free(&binary->patches);
	vec_free(&binary->fixups);
	vec_free(&binary->index);
	free(binary->roles);
	vec_free(&binary->unread_tables);
	functions_deinit(&binary->functions);
	image_close(&binary->image);
}

void binary_identify(const struct binary *binary, struct profile *profile)
{
	const struct image *image = &binary->image;
	const byte_vec *old_id = &binary->restoration.map.old_build_id;

	profile->meta_state = META_PRESENT;
	if (old_id->len)
		profile->meta.build_id = text_hex(old_id->at, old_id->len);
	else if (image->build_id)
		profile->meta.build_id = text_hex(image->build_id, image->build_id_size);
	profile->meta.release = image_kernel_release(image);
}

/* Going by the offset is right whatever the linker's alignment, and wherever it was loaded. */
uint64_t binary_address(const struct binary *binary, uint64_t offset)
{
	vec_for_each(segment, &binary->image.segments)
		if ((segment->flags & PF_X) && offset - segment->offset < segment->file_size)
			return segment->addr + (offset - segment->offset);
	return 0;
}

const uint8_t *binary_code(const struct binary *binary, uint64_t addr, size_t *size)
{
	const struct restored *restored = restoration_function(&binary->restoration, addr);
	const struct section *section = restored ? NULL : image_section_at(&binary->image, addr);

	if (restored) {
		*size = restored->addr + restored->map->old_size - addr;
		return restored->code + (addr - restored->addr);
	}
	*size = section ? section->addr + section->size - addr : 0;
	return section ? section->data + (addr - section->addr) : NULL;
}

const struct function *binary_function_at(const struct binary *binary, uint64_t addr)
{
	const struct function *all = binary->functions.list.at;
	uint64_t slot = all ? (addr - all->addr) >> INDEX_SHIFT : 0;

	if (slot + 1 >= binary->index.len)
		return NULL;

	size_t first = binary->index.at[slot], count = binary->index.at[slot + 1] - first + 1;
	const struct function *function = keyed_floor(all + first, count, sizeof(*all), addr);

	return addr - function->addr < function->max_size ? function : NULL;
}
