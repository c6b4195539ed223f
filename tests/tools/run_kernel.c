// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * run_kernel VMLINUX: runs the fixture's functions on this CPU and prints what they return. First
 * it does what a boot does: slides the image by its relocations, and patches every listed site,
 * failing as a kernel would if one holds the wrong thing. It then runs all again with the static
 * keys switched over and the alternatives applied. Two files that print the same behave the same.
 */
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "kprof/kernel/kernel.h"
#include "lib/base/cursor.h"

#define SPAN (1 << 20)

/* Global for the signal handler. */
static struct kernel kernel;
static uint8_t *memory;

static uint8_t *at(uint64_t addr)
{
	return memory + (addr - kernel.text->addr);
}

static void require(bool good, const char *what, uint64_t addr)
{
	if (!good) {
		fprintf(stderr, "%s at %s\n", what, functions_describe(&kernel.functions, addr));
		_Exit(1);
	}
}

static void load(void)
{
	memory = mmap(NULL, SPAN, PROT_READ | PROT_WRITE | PROT_EXEC,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	require(memory != MAP_FAILED, "no memory", 0);

	uint64_t slide = (uintptr_t)memory - kernel.text->addr;

	vec_for_each(segment, &kernel.image.segments)
		if (segment->addr)
			memcpy(at(segment->addr), kernel.image.file.data + segment->offset,
			       segment->file_size);
	vec_for_each(reloc, &kernel.relocs) {
		if (reloc_is_relative(reloc) || reloc->value < kernel.text->addr)
			continue;
		if (reloc_width(reloc) == 8)
			store_u64(at(reloc->addr), load_u64(at(reloc->addr)) + slide);
		else
			store_u32(at(reloc->addr), load_u32(at(reloc->addr)) + slide);
	}
}

static bool branches_to(uint64_t site, const char *name)
{
	return site + 5 + load_s32(at(site) + 1) == image_address(&kernel.image, name);
}

static void patch(const struct table *table, uint64_t site)
{
	static const uint8_t call_r11[] = { 0x41, 0xff, 0xd3, 0x0f, 0x1f, 0x00 };
	uint8_t *code = at(site);

	if (table->id == TABLE_RETURN_SITES) {
		require(code[0] == 0xe9 && branches_to(site, "__x86_return_thunk"),
			"missing return thunk", site);
		store_u32(code + 1, 0xcccccccc);
		code[0] = 0xc3;
	} else if (table->id == TABLE_RETPOLINE_SITES && code[0] == 0x2e) {
		require(branches_to(site + 1, "__x86_indirect_thunk_r11"), "bad retpoline site",
			site);
		memcpy(code, call_r11, sizeof(call_r11));
	} else if (table->id == TABLE_RETPOLINE_SITES) {
		require(branches_to(site, "__x86_indirect_thunk_rax") ||
				branches_to(site, "__x86_indirect_thunk_r11"),
			"bad retpoline site", site);
	} else if (table->id == TABLE_STATIC_CALLS) {
		require(branches_to(site, "__SCT__hook"), "bad static call", site);
		store_u32(code + 1, image_address(&kernel.image, "loops") - (site + 5));
	} else if (table->id == TABLE_CALL_SITES || table->id == TABLE_FTRACE_SITES) {
		require(code[0] == 0xe8, "not a call", site);
	} else if (table->id == TABLE_ENDBR_SEALS) {
		require(load_u32(code) == 0xfa1e0ff3, "not an endbr64", site);
	} else if (table->id == TABLE_SMP_LOCKS) {
		require(code[0] == OPCODE_LOCK, "not a lock prefix", site);
		code[0] = 0x3e;
	} else if (strcmp(table->name, "runtime_ptr_table") == 0) {
		store_u64(code, (uintptr_t)at(image_address(&kernel.image, "numbers")));
	} else if (strcmp(table->name, "runtime_shift_bits") == 0) {
		code[0] = 1;
	}
}

static void switch_key(uint64_t site, uint64_t target)
{
	static const uint8_t nop2[] = { 0x66, 0x90 }, nop5[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	uint8_t *code = at(site), jump[5] = { 0xe9 };
	size_t size = code[0] == 0xeb || code[0] == nop2[0] ? 2 : 5;
	int64_t distance = (int64_t)(target - (site + size));
	const uint8_t *nop = size == 2 ? nop2 : nop5;

	require(size == 5 || distance == (int8_t)distance, "a static key cannot reach", site);
	if (size == 2)
		jump[0] = 0xeb;
	store_u32(jump + 1, distance);
	require(!memcmp(code, nop, size) || !memcmp(code, jump, size), "bad static key", site);
	memcpy(code, code[0] == nop[0] ? jump : nop, size);
}

static void apply_alternative(const struct table *table, size_t index)
{
	uint64_t site = table_get(table, index, FIELD_SITE),
		 from = table_get(table, index, FIELD_TARGET);

	memset(at(site), 0x90, alternative_site_length(table, index));
	memcpy(at(site), at(from), alternative_replacement_length(table, index));
	if (at(site)[0] == 0xe9)
		store_u32(at(site) + 1, load_u32(at(site) + 1) + (from - site));
}

/* Searches by halves, as the kernel does. Type 20 takes the fixup for the instruction's end. */
static void on_fault(int number, siginfo_t *info, void *context)
{
	greg_t *ip = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
	uint64_t site = *ip - (uintptr_t)memory + kernel.text->addr;
	const struct table *table = &kernel.tables.at[TABLE_EXCEPTIONS];
	size_t low = 0;

	(void)number;
	(void)info;
	for (size_t high = table->count; high - low > 1;) {
		size_t middle = (low + high) / 2;

		if (table_get(table, middle, FIELD_SITE) <= site)
			low = middle;
		else
			high = middle;
	}

	uint64_t fixup = table_get(table, low, FIELD_TARGET);

	require(table_get(table, low, FIELD_SITE) == site, "unhandled fault", site);
	require(table_entry(table, low)[8] != 20 || fixup == site + 2, "bad zero padding", site);
	*ip = (greg_t)at(fixup);
}

/* A WARN resumes after its trap, if the bug table knows it. */
static void on_trap(int number, siginfo_t *info, void *context)
{
	greg_t *ip = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
	uint64_t site = *ip - (uintptr_t)memory + kernel.text->addr;

	(void)number;
	(void)info;
	require(kernel_site(&kernel, TABLE_BUGS, site), "invalid opcode", site);
	*ip += 2;
}

static void run_all(void)
{
	const struct section *list = image_section(&kernel.image, ".runnable");

	for (uint64_t i = 0; i < list->size; i += 8) {
		uint64_t addr = load_u64(list->data + i);
		int (*function)(long) = (int (*)(long))(void *)at(addr);

		printf("%s", function_at(&kernel.functions, addr)->symbol->name);
		for (long argument = 0; argument < 6; argument++)
			printf(" %d", function(argument));
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };

	require(argc == 2 && !kernel_open(&kernel, argv[1]), "cannot open the kernel", 0);
	sigaction(SIGILL, &action, NULL);
	action.sa_sigaction = on_fault;
	sigaction(SIGSEGV, &action, NULL);
	load();
	vec_for_each(site, &kernel.sites)
		patch(site_table(&kernel, site), site->addr);
	run_all();

	const struct table *keys = &kernel.tables.at[TABLE_STATIC_KEYS];

	for (size_t i = 0; i < keys->count; i++)
		switch_key(table_get(keys, i, FIELD_SITE), table_get(keys, i, FIELD_TARGET));
	for (size_t i = 0; i < kernel.tables.at[TABLE_ALTERNATIVES].count; i++)
		apply_alternative(&kernel.tables.at[TABLE_ALTERNATIVES], i);
	run_all();
	kernel_close(&kernel);
	return 0;
}
