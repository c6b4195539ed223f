// SPDX-License-Identifier: GPL-2.0-or-later
#include "kaslr/slide.h"

#include "kaslr/kallsyms.h"
#include "lib/base/text.h"

#define SYMBOLS_NEEDED 16
#define AGREEMENT_NEEDED 99.0

#define SEE_ADDRESSES \
	"as root or after `sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`"

const char *matched_by_name(enum matched_by matched_by)
{
	static const char *const names[] = { "none", "name", "release", "build-id" };

	return names[matched_by];
}

struct error *slide_require_kernel(const struct image *image)
{
	if (image->type != ET_REL &&
	    (image_symbol(image, "_stext") || image_symbol(image, "_text")))
		return NULL;
	return error_remedy(error_failed("%s: not a kernel with symbols: it has no _text or _stext",
					 image->path),
			    VMLINUX_REMEDY);
}

static struct error *other_kernel(const struct image *image, const struct recording *recording,
				  const char *what, const char *recorded, const char *linked)
{
	return error_remedy(
		error_refused("%s: recorded on another kernel: its %s is %s, and that of %s is %s",
			      recording->path, what, recorded, image->path, linked),
		"give the vmlinux of the kernel that was running");
}

struct error *slide_check_kernel(const struct image *image, const struct recording *recording,
				 enum matched_by *matched_by)
{
	const struct recorded_id *id = &recording->kernel_id;
	AUTO_FREE char *release = image_kernel_release(image);

	*matched_by = MATCHED_BY_NONE;
	if (id->size && image->build_id) {
		AUTO_FREE char *recorded = text_hex(id->bytes, id->size);
		AUTO_FREE char *linked = text_hex(image->build_id, image->build_id_size);

		if (!recorded_id_matches(id, image->build_id, image->build_id_size))
			return other_kernel(image, recording, "build-id", recorded, linked);
		*matched_by = MATCHED_BY_BUILD_ID;
	} else if (release && recording->release) {
		if (strcmp(release, recording->release) != 0)
			return other_kernel(image, recording, "release", recording->release,
					    release);
		*matched_by = MATCHED_BY_RELEASE;
	}
	return NULL;
}

/*
 * find_random_virt_addr() in arch/x86/boot/compressed/kaslr.c moves an x86-64 kernel up by a
 * multiple of 2 MiB, within 1 GiB. Other architectures move either way, by whole pages.
 */
bool slide_is_possible(const struct image *image, uint64_t slide)
{
	if (image->machine == EM_X86_64)
		return slide % (2 << 20) == 0 && slide < (1 << 30);
	return slide % 4096 == 0;
}

struct error *slide_from_recording(const struct image *image, const struct recording *recording,
				   uint64_t *slide)
{
	const struct kernel_map *map = &recording->kernel_map;

	if (!map->addr)
		return error_remedy(
			error_refused(
				"%s: %s, so the KASLR slide is unknown", recording->path,
				map->symbol ?
					"the kernel's address was hidden from perf (kptr_restrict)" :
					"there is no mmap record for the kernel"),
			"give --kallsyms with a copy of /proc/kallsyms from that boot, or record again " SEE_ADDRESSES);

	/* simpleperf does not say which of the two symbols it means. */
	const char *const names[] = { *map->symbol ? map->symbol : "_stext",
				      *map->symbol ? map->symbol : "_text" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		*slide = map->addr - image_address(image, names[i]);
		if (image_symbol(image, names[i]) &&
		    (slide_is_possible(image, *slide) ||
		     (address_is_remapped(map->addr) && *slide % 4096 == 0)))
			return NULL;
	}
	if (!image_symbol(image, names[0]))
		return error_refused("%s: gives the address of %s, and %s has no such symbol",
				     recording->path, names[0], image->path);
	return error_remedy(
		error_refused(
			"%s: KASLR cannot move %s to its recorded address from 0x%" PRIx64 " in %s",
			recording->path, names[0], image_address(image, names[0]), image->path),
		"give the vmlinux of the kernel that was running");
}

struct error *slide_from_file(const struct image *image, struct recording *recording,
			      const char *path, unsigned int jobs, uint64_t *slide,
			      enum matched_by *matched_by)
{
	TRY(recording_open(recording, path));
	TRY(recording_scan(recording, &(struct scan_options){ .jobs = jobs }));
	TRY(slide_check_kernel(image, recording, matched_by));
	TRY(slide_from_recording(image, recording, slide));
	if (*matched_by != MATCHED_BY_BUILD_ID)
		vec_push(&recording->warnings,
			 xasprintf("%s: there is no build-id to confirm that it is of %s",
				   recording->path, image->path));
	return NULL;
}

struct votes {
	const struct image *image;
	u64_vec slides; /* one for each global function that vmlinux has too */
	size_t functions, zeroed;
};

static bool vote(const struct kallsym *symbol, void *context)
{
	struct votes *votes = context;

	if (symbol->type != 'T' || symbol->module)
		return true;

	const struct symbol *linked = image_symbol(votes->image, symbol->name);

	votes->functions++;
	votes->zeroed += !symbol->addr;
	if (linked)
		vec_push(&votes->slides, symbol->addr - linked->addr);
	return true;
}

static size_t count_global_code(const struct image *image, size_t enough)
{
	size_t count = 0;

	vec_for_each(symbol, &image->symbols)
		if (count < enough && symbol->bind == STB_GLOBAL && symbol->type == STT_FUNC)
			count++;
	return count;
}

static void free_votes(struct votes *votes)
{
	vec_free(&votes->slides);
}

struct error *slide_from_kallsyms(const struct image *image, const char *path,
				  struct kallsyms_slide *result)
{
	CLEANUP(free_votes) struct votes votes = { .image = image };
	size_t needed = MAX(count_global_code(image, SYMBOLS_NEEDED), 1);

	TRY(kallsyms_each(path, vote, &votes));
	if (votes.zeroed && votes.zeroed == votes.functions)
		return error_remedy(
			error_refused(
				"%s: every address is zero, because the kernel hides them (kptr_restrict)",
				path),
			"read /proc/kallsyms " SEE_ADDRESSES);
	if (votes.functions < needed)
		return error_remedy(
			error_refused(
				"%s: has %zu of the kernel's global functions, and at least %zu must agree on a slide",
				path, votes.functions, needed),
			"give the whole of /proc/kallsyms");

	/* If most agree, the median is their value. */
	vec_sort_by_key(&votes.slides);
	*result = (struct kallsyms_slide){ .slide = votes.slides.len ?
							    votes.slides.at[votes.slides.len / 2] :
							    0,
					   .compared = votes.functions };
	vec_for_each(slide, &votes.slides)
		result->agreeing += *slide == result->slide;
	if (percent(result->agreeing, result->compared) >= AGREEMENT_NEEDED &&
	    slide_is_possible(image, result->slide))
		return NULL;
	return error_remedy(
		error_refused(
			"%s: these are another kernel's symbols: %zu of %zu fit %s at a possible slide",
			path, slide_is_possible(image, result->slide) ? result->agreeing : 0,
			result->compared, image->path),
		"give the vmlinux of the kernel that they came from");
}
