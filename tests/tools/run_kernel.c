// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * run_kernel VMLINUX [INPUTS]: runs the functions that an image lists in .runnable on this CPU, and
 * prints what they return. First it does what a boot does: slides the image by its relocations,
 * and patches every listed site, failing as a kernel would if one holds the wrong thing. It then
 * runs all again with the static keys switched over and the alternatives applied. Two files that
 * give the same results behave the same.
 *
 * Each function gets six arguments in turn, or INPUTS of them. With INPUTS, the last lines give a
 * checksum of each function in the file, and say whether it ran. An image may have two symbols:
 *
 *   trace              a variable that is cleared before each call, and printed after it
 *   function_padding   the number of bytes before each function that the boot overwrites
 *
 * A crash or a hang is printed in place of a result, and makes the exit status 1.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <zlib.h>

#include "kprof/object/kernel.h"
#include "lib/base/cursor.h"

#define BUGFLAG_WARNING 1
#define OPCODE_CLD 0xfc
/* In place of a signal's number: the call ended in a BUG, which is a result like any other. */
#define ENDED_IN_BUG NSIG
/* CPU time, so that a busy machine makes no hang. All calls of a function need a small part of
 * this. */
#define HANG_MICROSECONDS 500000

/* A one-time breakpoint at a function's entry, which shows that it ran. */
struct probe {
	uint64_t addr;
	uint8_t byte;
	bool hit;
};

/* Global for the signal handler. */
static struct object kernel;
static uint8_t *memory;
static VEC(struct probe) probes;
static uint32_t *trace;
static sigjmp_buf call_ended;
static bool failed;

static const uint8_t nop5[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };

static uint8_t *at(uint64_t addr)
{
	return memory + (addr - kernel.text->addr);
}

static void require(bool good, const char *what, uint64_t addr)
{
	if (!good) {
		fprintf(stderr, "%s at %s\n", what, symtab_describe(&kernel.symtab, addr));
		_Exit(1);
	}
}

static void load(void)
{
	uint64_t extent = 0;

	vec_for_each(segment, &kernel.image.segments)
		if (segment->addr >= kernel.text->addr)
			extent = MAX(extent,
				     segment->addr - kernel.text->addr + segment->memory_size);
	memory = mmap(NULL, extent, PROT_READ | PROT_WRITE | PROT_EXEC,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	require(memory != MAP_FAILED, "no memory", 0);

	uint64_t slide = (uintptr_t)memory - kernel.text->addr;

	vec_for_each(segment, &kernel.image.segments)
		if (segment->addr >= kernel.text->addr)
			memcpy(at(segment->addr), kernel.image.file.data + segment->offset,
			       segment->file_size);
	/* As arch/x86/tools/relocs.c, this goes by the symbol, wherever the addend leads. */
	vec_for_each(reloc, &kernel.relocs) {
		if (reloc_is_relative(reloc) ||
		    kernel.image.symbols.at[reloc->symbol].addr < kernel.text->addr)
			continue;
		if (reloc_width(reloc) == 8)
			store_u64(at(reloc->addr), load_u64(at(reloc->addr)) + slide);
		else if (reloc_width(reloc) == 4)
			store_u32(at(reloc->addr), load_u32(at(reloc->addr)) + slide);
	}
}

static bool is_whole_function(const struct symbol *function)
{
	return function->sized && !function_is_prefix(function) && !function_is_fragment(function);
}

/*
 * As patch_dest() in arch/x86/kernel/callthunks.c, this expects NOPs and writes code that runs on
 * into the function. A kCFI type hash before the NOPs stays.
 */
static void patch_prefix(const struct symbol *function, size_t size)
{
	uint8_t *code = at(function->addr - size);
	bool intact = true;

	for (size_t i = code[0] == 0xb8 ? 5 : 0; i < size; i++) {
		intact &= code[i] == 0x90;
		code[i] = OPCODE_CLD;
	}
	if (!intact)
		printf("prefix %s is not NOPs\n", function->name);
	failed |= !intact;
}

static bool branches_to(uint64_t site, const char *name)
{
	return site + 5 + load_s32(at(site) + 1) == image_address(&kernel.image, name);
}

/* The number of the register whose thunk the branch with its opcode's last byte at @addr names. */
static unsigned int thunk_register(uint64_t addr)
{
	static const char *const names[] = {
		"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
		"r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"
	};

	for (unsigned int number = 0; number < ARRAY_SIZE(names); number++) {
		AUTO_FREE char *thunk = xasprintf("__x86_indirect_thunk_%s", names[number]);

		if (branches_to(addr, thunk))
			return number;
	}
	require(false, "bad retpoline site", addr);
	return 0;
}

/* As patch_retpoline() in arch/x86/kernel/alternative.c does with spectre_v2=off. */
static void inline_retpoline(uint64_t site)
{
	uint8_t *code = at(site);
	size_t last = code[0] == 0x2e;
	bool conditional = code[last] == 0x0f;

	last += conditional;

	uint8_t opcode = code[last];
	unsigned int number = thunk_register(site + last);

	require(conditional ? opcode >> 4 == 8 : opcode == 0xe8 || opcode == 0xe9,
		"bad retpoline site", site);
	memset(code, opcode == 0xe8 ? 0x90 : OPCODE_INT3, last + 5);
	if (conditional) {
		*code++ = 0x70 | ((opcode & 15) ^ 1);
		*code++ = last + 3;
	}
	if (number >= 8)
		*code++ = 0x41;
	code[0] = 0xff;
	code[1] = (opcode == 0xe8 ? 0xd0 : 0xe0) | (number & 7);
}

static void patch(const struct table *table, uint64_t site)
{
	uint8_t *code = at(site);

	if (table->id == TABLE_RETURN_SITES) {
		/* Clang gives it the CS prefix that it gives to retpolines. */
		size_t prefix = code[0] == 0x2e;

		require(code[prefix] == 0xe9 && branches_to(site + prefix, "__x86_return_thunk"),
			"missing return thunk", site);
		memset(code, OPCODE_INT3, prefix + 5);
		code[0] = 0xc3;
	} else if (table->id == TABLE_RETPOLINE_SITES) {
		inline_retpoline(site);
	} else if (table->id == TABLE_STATIC_CALLS) {
		require(branches_to(site, "__SCT__hook"), "bad static call", site);
		store_u32(code + 1, image_address(&kernel.image, "loops") - (site + 5));
	} else if (table->id == TABLE_CALL_SITES) {
		require(code[0] == 0xe8, "not a call", site);
	} else if (table->id == TABLE_FTRACE_SITES) {
		require(code[0] == 0xe8 && branches_to(site, "__fentry__"), "bad ftrace site",
			site);
		memcpy(code, nop5, sizeof(nop5));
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
	static const uint8_t nop2[] = { 0x66, 0x90 };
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
	if (at(site)[0] == 0xe8 || at(site)[0] == 0xe9)
		store_u32(at(site) + 1, load_u32(at(site) + 1) + (from - site));
}

/* Where a fault resumes, or 0. It searches by halves, as the kernel does. */
static uint64_t after_fault(uint64_t site)
{
	const struct table *table = &kernel.tables.at[TABLE_EXCEPTIONS];
	size_t low = 0;

	for (size_t high = table->count; high - low > 1;) {
		size_t middle = (low + high) / 2;

		if (table_get(table, middle, FIELD_SITE) <= site)
			low = middle;
		else
			high = middle;
	}
	if (!table->count || table_get(table, low, FIELD_SITE) != site)
		return 0;

	uint64_t fixup = table_get(table, low, FIELD_TARGET);

	/* Type 20 takes the fixup for the instruction's end. */
	return table_entry(table, low)[8] != 20 || fixup == site + 2 ? fixup : 0;
}

/* A WARN resumes after its trap, and a BUG ends the call. Both leave their line in the trace. */
static uint64_t after_trap(uint64_t addr)
{
	const struct site *site = object_site(&kernel, TABLE_BUGS, addr);

	if (!site)
		return 0;

	const struct table *table = site_table(&kernel, site);
	const uint8_t *last_word = table_entry(table, site->index) + table->stride - 4;

	if (trace)
		*trace = *trace * 33 + load_u32(last_word);
	if (!(last_word[table->stride == 8 ? 0 : 2] & BUGFLAG_WARNING))
		siglongjmp(call_ended, ENDED_IN_BUG);
	return addr + 2;
}

static uint64_t after_breakpoint(uint64_t addr)
{
	struct probe *probe = vec_find(&probes, addr);

	if (!probe || probe->hit)
		return 0;
	probe->hit = true;
	*at(addr) = probe->byte;
	return addr;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	greg_t *ip = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
	uint64_t addr = *ip - (uintptr_t)memory + kernel.text->addr, next = 0;

	(void)info;
	if (number == SIGSEGV)
		next = after_fault(addr);
	else if (number == SIGILL)
		next = after_trap(addr);
	else if (number == SIGTRAP)
		next = after_breakpoint(addr - 1);
	if (!next)
		siglongjmp(call_ended, number);
	*ip = (greg_t)at(next);
}

/* The handler has a stack of its own, since wrong code may have lost the stack pointer. */
static void catch_signals(void)
{
	static const int numbers[] = { SIGILL, SIGSEGV, SIGTRAP, SIGBUS, SIGFPE, SIGPROF };
	static uint8_t stack[1 << 18];
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK };

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaction(numbers[i], &action, NULL);
}

/* Prints the result, and returns false after a crash or a hang. */
static bool call(uint64_t addr, long argument)
{
	if (trace)
		*trace = 0;

	int ending = sigsetjmp(call_ended, 0);

	if (!ending) {
		printf(" %d", ((int (*)(long))(void *)at(addr))(argument));
	} else if (ending == ENDED_IN_BUG) {
		printf(" BUG");
	} else {
		printf(" %s", ending == SIGPROF ? "HANG" : sigabbrev_np(ending));
		failed = true;
		return false;
	}
	if (trace)
		printf("/%x", *trace);
	return true;
}

static void limit_time(long microseconds)
{
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = microseconds }, NULL);
}

/* The probes are out of the code between two runs, since a site may be at a function's entry. */
static void set_probes(bool armed)
{
	vec_for_each(probe, &probes) {
		if (probe->hit)
			continue;
		if (armed)
			probe->byte = *at(probe->addr);
		*at(probe->addr) = armed ? OPCODE_INT3 : probe->byte;
	}
}

/* The first arguments count from 0, and the rest are spread over all 64 bits. */
static void run_all(uint64_t inputs)
{
	const struct section *list = image_section(&kernel.image, ".runnable");

	require(list, "no .runnable section", 0);
	set_probes(true);
	for (uint64_t i = 0; i < list->size; i += 8) {
		uint64_t addr = load_u64(list->data + i);

		printf("%s", function_at(&kernel.symtab, addr)->name);
		limit_time(HANG_MICROSECONDS);
		for (uint64_t n = 0; n < inputs; n++)
			if (!call(addr, (long)(n < 16 ? n : n * 0x9e3779b97f4a7c15)))
				break;
		limit_time(0);
		putchar('\n');
	}
	set_probes(false);
}

/* Operands are left out of the checksum, because they change when something else moves. */
static void list_functions(void)
{
	AUTO_VEC insn_vec insns = { 0 };

	vec_for_each(probe, &probes) {
		const struct symbol *function = function_at(&kernel.symtab, probe->addr);
		unsigned long checksum = 0;

		object_decode(&kernel,
			      (struct range){ function->addr, function->addr + function->size },
			      &insns);
		vec_for_each(insn, &insns)
			checksum = crc32(checksum, insn->bytes, insn->opcode_at + 1);
		printf("function %s %08lx %s\n", function->name, checksum,
		       probe->hit ? "ran" : "idle");
	}
}

static void boot(void)
{
	uint64_t padding = image_address(&kernel.image, "function_padding");

	load();
	vec_for_each(function, &kernel.symtab.functions)
		if (padding && is_whole_function(function))
			patch_prefix(function, padding);
	vec_for_each(site, &kernel.sites)
		patch(site_table(&kernel, site), site->addr);
}

int main(int argc, char **argv)
{
	uint64_t inputs = argc == 3 ? strtoull(argv[2], NULL, 10) : 6;

	require((argc == 2 || argc == 3) && inputs && !kernel_open(&kernel, argv[1]),
		"usage: run_kernel VMLINUX [INPUTS]; cannot open the kernel", 0);
	/* What was printed survives if wrong code takes this program down. */
	setlinebuf(stdout);
	boot();
	if (image_symbol(&kernel.image, "trace"))
		trace = (uint32_t *)(void *)at(image_address(&kernel.image, "trace"));
	vec_for_each(function, &kernel.symtab.functions)
		if (argc == 3 && is_whole_function(function))
			vec_push(&probes, (struct probe){ .addr = function->addr });
	catch_signals();
	run_all(inputs);

	const struct table *keys = &kernel.tables.at[TABLE_STATIC_KEYS];

	for (size_t i = 0; i < keys->count; i++)
		switch_key(table_get(keys, i, FIELD_SITE), table_get(keys, i, FIELD_TARGET));
	for (size_t i = 0; i < kernel.tables.at[TABLE_ALTERNATIVES].count; i++)
		apply_alternative(&kernel.tables.at[TABLE_ALTERNATIVES], i);
	run_all(inputs);
	list_functions();
	vec_free(&probes);
	object_close(&kernel);
	return failed;
}
