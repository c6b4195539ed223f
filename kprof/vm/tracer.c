// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/tracer.h"

#include "lib/base/cursor.h"

#define LINE_BYTES 64
#define PAGE_BYTES 4096

static bool is_prefix(uint8_t byte)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					  0x66, 0x67, 0xf0, 0xf2, 0xf3 };

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

static enum traced_kind two_byte_kind(uint8_t opcode)
{
	switch (opcode) {
	case 0x80 ... 0x8f:
		return TRACED_CONDITIONAL;
	case 0x05: /* syscall */
	case 0x34: /* sysenter */
		return TRACED_SYSCALL;
	case 0x07: /* sysret */
	case 0x35: /* sysexit */
		return TRACED_INDIRECT;
	case 0x0b: /* ud2 */
	case 0xb9: /* ud1 */
		return TRACED_TRAP;
	default:
		return TRACED_PLAIN;
	}
}

static enum traced_kind opcode_kind(uint8_t opcode, struct cursor *rest, bool repeats)
{
	switch (opcode) {
	case 0x0f:
		return two_byte_kind(cursor_u8(rest));
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3: /* loop, jrcxz */
		return TRACED_CONDITIONAL;
	case 0xe8 ... 0xe9:
	case 0xeb:
		return TRACED_DIRECT;
	case 0xc2 ... 0xc3: /* ret */
	case 0xca ... 0xcb: /* lret */
	case 0xcf:	    /* iret */
		return TRACED_INDIRECT;
	case 0xff: {
		int operation = cursor_u8(rest) >> 3 & 7;

		return operation >= 2 && operation <= 5 ? TRACED_INDIRECT : TRACED_PLAIN;
	}
	case 0xcc ... 0xcd: /* int3, int */
		return TRACED_TRAP;
	case 0x6c ... 0x6f:
	case 0xa4 ... 0xa7:
	case 0xaa ... 0xaf:
		return repeats ? TRACED_REPEATED : TRACED_PLAIN;
	default:
		return TRACED_PLAIN;
	}
}

struct traced_insn tracer_classify(uint64_t address, const uint8_t *bytes, size_t size)
{
	struct traced_insn insn = { .address = address, .size = size };
	struct cursor rest = cursor_over(bytes, size);
	bool repeats = false;
	uint8_t opcode;

	while (is_prefix(opcode = cursor_u8(&rest)))
		repeats |= opcode == 0xf2 || opcode == 0xf3;
	insn.kind = opcode_kind(opcode, &rest, repeats);
	if (insn.kind == TRACED_DIRECT || insn.kind == TRACED_CONDITIONAL)
		insn.displacement = cursor_left(&rest) == 1 ? (int8_t)cursor_u8(&rest) :
							      (int32_t)cursor_u32(&rest);
	return insn;
}

static bool in_kernel(uint64_t address)
{
	return address >> 63;
}

static void write_sample(const struct tracer *tracer, const struct traced_cpu *cpu)
{
	struct branch_stack stack = {
		.time = tracer->clock,
		.depth = MIN(cpu->recorded, BRANCH_STACK_DEPTH),
	};

	for (size_t i = 0; i < stack.depth; i++)
		stack.branches[i] = cpu->ring[(cpu->recorded - 1 - i) % BRANCH_STACK_DEPTH];
	fwrite(&stack, sizeof(stack), 1, tracer->samples);
}

/* A branch is counted once the run of code after it has ended. */
static void count_newest(struct tracer *tracer, const struct traced_cpu *cpu, uint32_t end_code)
{
	const struct recorded_branch *newest = &cpu->ring[(cpu->recorded - 1) % BRANCH_STACK_DEPTH];

	if (tracer->exact && cpu->recorded)
		histogram_increment(tracer->exact, exact_key(newest->from, newest->to, end_code));
}

/* Like hardware that is set to kernel mode, keep a branch only if its target is in the kernel. */
static void take_branch(struct tracer *tracer, struct traced_cpu *cpu, uint64_t from, uint64_t to)
{
	if (!in_kernel(to))
		return;
	tracer->counts.taken_branches++;
	count_newest(tracer, cpu, exact_code(from));
	cpu->ring[cpu->recorded++ % BRANCH_STACK_DEPTH] = (struct recorded_branch){ from, to };
	if (tracer->samples && tracer->counts.taken_branches % tracer->period == 0)
		write_sample(tracer, cpu);
}

static struct handler_entry *find_handler(struct tracer *tracer, uint64_t address)
{
	for (size_t i = 0; i < tracer->handler_count; i++)
		if (tracer->handlers[i].address == address)
			return &tracer->handlers[i];
	return NULL;
}

static struct handler_entry *learn_handler(struct tracer *tracer, uint64_t address)
{
	struct handler_entry *handler = find_handler(tracer, address);

	if (handler || !in_kernel(address) || tracer->handler_count == ARRAY_SIZE(tracer->handlers))
		return handler;
	handler = &tracer->handlers[tracer->handler_count++];
	handler->address = address;
	return handler;
}

/*
 * The last instruction was not a branch, so an interrupt or a fault has happened. As the source,
 * hardware records the address at which execution will resume: the instruction itself after a
 * fault, and the next one after an interrupt.
 */
static void enter_handler(struct tracer *tracer, struct traced_cpu *cpu, uint64_t to)
{
	const struct traced_insn *last = &cpu->last;
	struct handler_entry *handler = learn_handler(tracer, to);

	/*
	 * User code leaves a translation block early only by a fault. Kernel code tells nothing,
	 * because QEMU also ends a block early at an access to a device.
	 */
	if (handler && !last->ends_block && !in_kernel(last->address))
		handler->for_faults = true;

	bool finished =
		last->kind == TRACED_PLAIN && last->ends_block && !(handler && handler->for_faults);

	take_branch(tracer, cpu, last->address + (finished ? last->size : 0), to);
}

/*
 * An interrupt came right after a conditional or indirect branch, whose target is thus unknown. A
 * guess could add an edge that was never taken, so empty the ring: no sample then spans the gap.
 */
static void discard_ring(struct tracer *tracer, struct traced_cpu *cpu)
{
	count_newest(tracer, cpu, 0);
	cpu->recorded = 0;
}

static void follow(struct tracer *tracer, struct traced_cpu *cpu, uint64_t to)
{
	const struct traced_insn *last = &cpu->last;
	uint64_t next = last->address + last->size;
	uint64_t target = next + (uint64_t)(int64_t)last->displacement;

	switch (last->kind) {
	case TRACED_DIRECT:
		take_branch(tracer, cpu, last->address, target);
		if (to != target)
			take_branch(tracer, cpu, target, to);
		break;
	case TRACED_CONDITIONAL:
		if (to != next && to == target)
			take_branch(tracer, cpu, last->address, to);
		else if (to != next)
			discard_ring(tracer, cpu);
		break;
	case TRACED_INDIRECT:
		if (in_kernel(to) && (!in_kernel(last->address) || find_handler(tracer, to)))
			discard_ring(tracer, cpu);
		else
			take_branch(tracer, cpu, last->address, to);
		break;
	case TRACED_SYSCALL:
		take_branch(tracer, cpu, last->address, to);
		break;
	default:
		if (to != next)
			enter_handler(tracer, cpu, to);
	}
}

/* Makes @tag the most recent of its set. Returns true if the set did not hold it. */
static bool misses(uint64_t *set, int ways, uint64_t tag)
{
	uint64_t evicted = tag;

	for (int way = 0; way < ways; way++) {
		uint64_t newer = evicted;

		evicted = set[way];
		set[way] = newer;
		if (evicted == tag)
			return false;
	}
	return true;
}

/* User code competes for the cache and the TLB, but only the kernel's misses count. */
static void fetch(struct tracer *tracer, struct traced_cpu *cpu, uint64_t address)
{
	uint64_t line = address / LINE_BYTES, page = address / PAGE_BYTES;

	if (line == cpu->last_line)
		return;
	cpu->last_line = line;
	if (misses(cpu->l1i[line % L1I_SETS], L1I_WAYS, line))
		tracer->counts.l1i_misses += in_kernel(address);
	if (misses(cpu->itlb[page % ITLB_SETS], ITLB_WAYS, page))
		tracer->counts.itlb_misses += in_kernel(address);
}

void tracer_step(struct tracer *tracer, struct traced_cpu *cpu, const struct traced_insn *insn)
{
	const struct traced_insn *last = &cpu->last;
	/* QEMU restarts an instruction for each REP iteration, and after a store into code. */
	bool restarted = insn->address == last->address &&
			 (last->kind == TRACED_REPEATED || last->kind == TRACED_PLAIN);

	if (!restarted) {
		if (last->size)
			follow(tracer, cpu, insn->address);
		tracer->clock++;
		tracer->counts.instructions += in_kernel(insn->address);
		tracer->page_counts[insn->address / PAGE_BYTES % KERNEL_PAGES] +=
			in_kernel(insn->address);
		fetch(tracer, cpu, insn->address);
		fetch(tracer, cpu, insn->address + insn->size - 1);
	}
	cpu->last = *insn;
}

static int compare_descending(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

struct emulator_counts tracer_finish(struct tracer *tracer)
{
	struct emulator_counts counts = tracer->counts;
	uint64_t *pages = tracer->page_counts, left = counts.instructions;

	tracer_skip(tracer);
	for (size_t i = 0; i < KERNEL_PAGES; i++)
		if (pages[i])
			pages[counts.pages++] = pages[i];
	qsort(pages, counts.pages, sizeof(*pages), compare_descending);
	while (left * 1000 > counts.instructions)
		left -= pages[counts.hot_pages++];
	return counts;
}

void tracer_skip(struct tracer *tracer)
{
	for (struct traced_cpu *cpu = tracer->cpus; cpu < tracer->cpus + GUEST_ALL_CPUS; cpu++) {
		cpu->last = (struct traced_insn){ 0 };
		discard_ring(tracer, cpu);
	}
}

void tracer_start(struct tracer *tracer, FILE *samples, uint64_t period, struct histogram *exact)
{
	tracer_skip(tracer);
	tracer->counts = (struct emulator_counts){ 0 };
	memset(tracer->page_counts, 0, sizeof(tracer->page_counts));
	tracer->samples = samples;
	tracer->period = period;
	tracer->exact = exact;
}
