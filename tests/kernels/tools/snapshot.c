// SPDX-License-Identifier: GPL-2.0-or-later
/* snapshot VMLINUX MEMORY SLIDE OUT: saves the kernel's code from a guest's physical memory. */
#include "tests/kernels/tools/snapshot.h"

#include "lib/base/cursor.h"
#include "lib/base/output.h"
#include "tests/kernels/tools/tool.h"

#define KERNEL_MAP 0xffffffff80000000
#define KERNEL_ALIGNMENT (2 << 20)
#define ENTRIES 512
#define PRESENT 1
#define LARGE 0x80
#define NO_EXECUTE (1ULL << 63)
#define FRAME 0x000ffffffffff000

/*
 * Finds the kernel's physical address. Memory may hold stale copies of the image, but
 * __startup_64() in arch/x86/kernel/head64.c has set phys_base only in the one that runs.
 */
static struct error *find_kernel(const struct image *image, const struct input *memory,
				 uint64_t slide, uint64_t *start)
{
	uint64_t text = image_address(image, "_text");
	uint64_t banner = image_address(image, "linux_banner") - text;
	uint64_t base = image_address(image, "phys_base") - text;
	const char *words = image_string(image, text + banner);

	for (*start = 0; words && *start < memory->size; *start += KERNEL_ALIGNMENT) {
		const uint8_t *bytes = memory->data + *start;

		if (range_fits(*start + banner, strlen(words), memory->size) &&
		    range_fits(*start + base, sizeof(uint64_t), memory->size) &&
		    memcmp(bytes + banner, words, strlen(words)) == 0 &&
		    load_u64(bytes + base) == *start - (text + slide - KERNEL_MAP))
			return NULL;
	}
	return error_failed("%s: is not in the guest's memory at that slide", image->path);
}

static void save_pages(const struct input *memory, uint64_t addr, uint64_t frame, uint64_t size,
		       FILE *out)
{
	for (uint64_t at = 0; at < size && range_fits(frame + at, PAGE, memory->size); at += PAGE) {
		uint64_t page = addr + at;

		fwrite(&page, sizeof(page), 1, out);
		fwrite(memory->data + frame + at, PAGE, 1, out);
	}
}

/* One level of a four-level page table, each of whose entries maps 1 << @shift bytes. */
static void walk(const struct input *memory, uint64_t table, uint64_t start, int shift, FILE *out)
{
	for (uint64_t i = 0; i < ENTRIES && range_fits(table, PAGE, memory->size); i++) {
		uint64_t entry = load_u64(memory->data + table + i * sizeof(entry));
		uint64_t size = 1ULL << shift, addr = start + i * size;

		if (!(entry & PRESENT) || (entry & NO_EXECUTE) || addr + (size - 1) < KERNEL_MAP)
			continue;
		if (size == PAGE || (entry & LARGE))
			save_pages(memory, addr, entry & FRAME & -size, size, out);
		else
			walk(memory, entry & FRAME, addr, shift - 9, out);
	}
}

static struct error *snapshot(char **argv)
{
	CLEANUP(image_close) struct image image = { 0 };
	CLEANUP(input_close) struct input memory = { 0 };
	CLEANUP(output_close) struct output output = { 0 };
	uint64_t slide = strtoull(argv[3], NULL, 0), start;

	TRY(image_open(&image, argv[1]));
	TRY(input_open(&memory, argv[2], SIZE_MAX));
	TRY(find_kernel(&image, &memory, slide, &start));
	TRY(output_open(&output, argv[4], 0666));
	fwrite(&slide, sizeof(slide), 1, output.stream);
	walk(&memory,
	     start + image_address(&image, "init_top_pgt") - image_address(&image, "_text"),
	     0xffff000000000000, 39, output.stream);
	return output_commit(&output);
}

int main(int argc, char **argv)
{
	return exit_status(argc == 5 ? snapshot(argv) :
				       error_failed("usage: snapshot VMLINUX MEMORY SLIDE OUT"));
}
