// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>

#include "kprof/vm/tracer.h"

#include <cmocka.h>

#define KERNEL 0xffffffff81000000
#define TIMER (KERNEL + 0x1000)
#define FAULT (KERNEL + 0x2000)
#define USER 0x400000

#define NOP "\x90"
#define RET "\xc3"
#define JMP_16 "\xeb\x10"
#define JNE_16 "\x75\x10"
#define REP_MOVSB "\xf3\xa4"

/* An instruction that ends a translation block, and one in the middle of a block. */
#define LAST(address, bytes) step(*state, address, bytes, sizeof(bytes) - 1, true)
#define MIDDLE(address, bytes) step(*state, address, bytes, sizeof(bytes) - 1, false)
/* The newest sample holds these pairs of addresses, the newest first. */
#define EXPECT(...)                                       \
	expect(*state, (const uint64_t[]){ __VA_ARGS__ }, \
	       sizeof((const uint64_t[]){ __VA_ARGS__ }) / 16)

static int running_cpu;

static void step(struct tracer *tracer, uint64_t address, const char *bytes, size_t size, bool last)
{
	struct traced_insn insn = tracer_classify(address, (const uint8_t *)bytes, size);

	insn.ends_block = last;
	tracer_step(tracer, &tracer->cpus[running_cpu], &insn);
}

static void expect(struct tracer *tracer, const uint64_t *pairs, size_t count)
{
	struct branch_stack stack;

	assert_int_equal(fseek(tracer->samples, -(long)sizeof(stack), SEEK_END), 0);
	assert_int_equal(fread(&stack, sizeof(stack), 1, tracer->samples), 1);
	assert_int_equal(fseek(tracer->samples, 0, SEEK_END), 0);
	assert_int_equal(stack.depth, count);
	assert_memory_equal(stack.branches, pairs, count * sizeof(*stack.branches));
}

/* Shows the tracer a timer interrupt and a page fault, as the guest's init does. */
static int start(void **state)
{
	*state = xcalloc(1, sizeof(struct tracer));
	LAST(KERNEL, "\xf4");
	LAST(TIMER, "\x48\xcf");
	MIDDLE(USER, NOP);
	LAST(FAULT, "\x48\xcf");
	LAST(USER, NOP);
	tracer_start(*state, tmpfile(), 1, NULL);
	return 0;
}

static int finish(void **state)
{
	fclose(((struct tracer *)*state)->samples);
	free(*state);
	return 0;
}

static void only_taken_branches_count(void **state)
{
	LAST(KERNEL, JNE_16);
	LAST(KERNEL + 2, "\x0f\x85\xf8\xff\xff\xff");
	LAST(KERNEL, "\x2e\xe8\0\0\0\0"); /* a call to the next instruction */
	LAST(KERNEL + 6, REP_MOVSB);
	LAST(KERNEL + 6, REP_MOVSB);
	LAST(KERNEL + 8, "\x41\xff\xe3"); /* jmp *%r11 */
	LAST(KERNEL + 64, NOP);
	EXPECT(KERNEL + 8, KERNEL + 64, KERNEL, KERNEL + 6, KERNEL + 2, KERNEL);
	assert_int_equal(((struct tracer *)*state)->counts.taken_branches, 3);
	assert_int_equal(((struct tracer *)*state)->counts.instructions, 6);
}

static void only_branches_into_the_kernel_count(void **state)
{
	LAST(USER, JMP_16);
	LAST(USER + 18, "\x0f\x05");
	LAST(KERNEL, "\x48\x0f\x07");
	LAST(USER + 20, NOP);
	EXPECT(USER + 18, KERNEL);
	assert_int_equal(((struct tracer *)*state)->counts.instructions, 1);
}

static void an_interrupt_comes_from_the_next_instruction(void **state)
{
	LAST(KERNEL, NOP);
	LAST(TIMER, "\x48\xcf");
	LAST(KERNEL + 1, JMP_16);
	LAST(TIMER, NOP);
	EXPECT(KERNEL + 19, TIMER, KERNEL + 1, KERNEL + 19, TIMER, KERNEL + 1, KERNEL + 1, TIMER);
}

static void a_fault_comes_from_its_own_instruction(void **state)
{
	LAST(KERNEL, "\x8b\x07");
	LAST(FAULT, "\x0f\x0b");
	LAST(KERNEL + 0x3000, NOP);
	EXPECT(FAULT, KERNEL + 0x3000, KERNEL, FAULT);
}

static void no_sample_spans_an_unknown_destination(void **state)
{
	LAST(KERNEL, JMP_16);
	LAST(KERNEL + 18, JNE_16);
	LAST(TIMER, JMP_16);
	LAST(TIMER + 18, RET);
	EXPECT(TIMER, TIMER + 18);
	LAST(TIMER, JNE_16);
	LAST(TIMER + 18, NOP);
	EXPECT(TIMER, TIMER + 18);
}

static void no_sample_spans_a_pause(void **state)
{
	LAST(KERNEL, JMP_16);
	LAST(KERNEL + 18, RET);
	tracer_skip(*state);
	LAST(KERNEL + 0x100, JMP_16);
	LAST(KERNEL + 0x112, NOP);
	EXPECT(KERNEL + 0x100, KERNEL + 0x112);
	assert_int_equal(((struct tracer *)*state)->counts.taken_branches, 2);
}

static void the_cache_keeps_the_eight_newest_lines_of_a_set(void **state)
{
	const struct emulator_counts *counts = &((struct tracer *)*state)->counts;
	static const int pages[] = { 0, 1, 2, 3, 4, 5, 6, 7, 0, 8, 0, 1 };
	static const int misses[] = { 1, 2, 3, 4, 5, 6, 7, 8, 8, 9, 9, 10 };

	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		LAST(KERNEL + 0x100 + 4096 * (uint64_t)pages[i], RET);
		assert_int_equal(counts->l1i_misses, misses[i]);
	}
	LAST(KERNEL + 0x23f, JMP_16); /* in two lines */
	assert_int_equal(counts->l1i_misses, 12);
}

static void the_tlb_keeps_the_four_newest_pages_of_a_set(void **state)
{
	const struct emulator_counts *counts = &((struct tracer *)*state)->counts;
	static const int pages[] = { 0, 16, 32, 48, 0, 1, 64, 0, 16 };
	static const int misses[] = { 1, 2, 3, 4, 4, 5, 6, 6, 7 };

	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		LAST(KERNEL + 0x100000 + 4096 * (uint64_t)pages[i], RET);
		assert_int_equal(counts->itlb_misses, misses[i]);
	}
}

static void hot_pages_hold_all_but_a_thousandth_of_the_instructions(void **state)
{
	static const uint64_t runs[] = { 1, 1990, 7, 1, 1 };

	for (size_t page = 0; page < ARRAY_SIZE(runs); page++)
		for (uint64_t i = 0; i < runs[page]; i++)
			LAST(KERNEL + 4096 * page + i % 2, RET);

	struct emulator_counts counts = tracer_finish(*state);

	assert_int_equal(counts.pages, 5);
	assert_int_equal(counts.hot_pages, 3);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

static uint32_t exact_count(const struct histogram *exact, uint64_t from, uint64_t to, uint32_t end)
{
	struct histogram_key key = exact_key(from, to, end);

	for (size_t i = 0; i <= exact->mask; i++)
		if (exact->slots[i].wide == key.wide && exact->slots[i].narrow == key.narrow)
			return exact->slots[i].count;
	return 0;
}

static void every_branch_of_each_cpu_is_counted_once(void **state)
{
	struct histogram exact;

	histogram_init(&exact);
	((struct tracer *)*state)->exact = &exact;
	for (int turn = 0; turn < 6; turn++) {
		running_cpu = turn % 2;
		LAST(KERNEL + 0x100L * running_cpu, JMP_16);
		LAST(KERNEL + 0x100L * running_cpu + 0x12, RET);
	}
	running_cpu = 0;
	assert_int_equal(tracer_finish(*state).taken_branches, 10);
	for (uint64_t at = KERNEL; at <= KERNEL + 0x100; at += 0x100) {
		assert_int_equal(exact_count(&exact, at, at + 0x12, exact_code(at + 0x12)), 2);
		assert_int_equal(exact_count(&exact, at + 0x12, at, exact_code(at)), 2);
		assert_int_equal(exact_count(&exact, at, at + 0x12, 0), 1);
	}
	histogram_deinit(&exact);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_taken_branches_count),
		TEST(only_branches_into_the_kernel_count),
		TEST(an_interrupt_comes_from_the_next_instruction),
		TEST(a_fault_comes_from_its_own_instruction),
		TEST(no_sample_spans_an_unknown_destination),
		TEST(no_sample_spans_a_pause),
		TEST(the_cache_keeps_the_eight_newest_lines_of_a_set),
		TEST(the_tlb_keeps_the_four_newest_pages_of_a_set),
		TEST(hot_pages_hold_all_but_a_thousandth_of_the_instructions),
		TEST(every_branch_of_each_cpu_is_counted_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
