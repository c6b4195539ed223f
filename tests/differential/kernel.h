/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a generated program has in place of the kernel's headers. make-image gives the CONFIG_s. */
#pragma once

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define noinline __attribute__((noinline))
#define __cold __attribute__((cold))
/* GCC makes no .cold part of a function that names its section, so its labels can be subtracted. */
#define __one_part __attribute__((section(".text")))

/* run_kernel prints this after each call, so it sees the path that was taken. */
extern volatile unsigned int trace;
extern unsigned int numbers[16], has_feature;
extern long a_key[2];

void cold_note(unsigned int value) __cold;
void panic(unsigned int value) __attribute__((noreturn));

#define NOTE(value) (trace = trace * 33 + (value))
/* Keeps the compiler from turning a branch into a conditional move. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))

#define IN_SECTION(name, text) ".pushsection " name "\n" text "\n.popsection\n"

/* Has run_kernel call it. */
#define RUNNABLE(name) \
	static int (*const run_##name)(long) __attribute__((used, section(".runnable"))) = name

#define TRAP(line, flags)                            \
	"1: ud2\n" IN_SECTION("__bug_table, \"aw\"", \
			      ".long 1b - ., source_name - .\n.short " #line ", " #flags)
#define WARN(line) asm volatile(TRAP(line, 1) : : : "memory")
#define BUG(line)                                           \
	do {                                                \
		asm volatile(TRAP(line, 0) : : : "memory"); \
		__builtin_unreachable();                    \
	} while (0)

/* Bit 1 of the key asks finish.c to turn a short jump into a NOP, as it asks objtool. */
#define KEY_ENTRY(bits) \
	IN_SECTION("__jump_table, \"aw\"", ".long 1b - ., %l0 - .\n.quad a_key + " #bits " - .")
#define KEY_SITE(site, bits, label) asm goto("1: " site "\n" KEY_ENTRY(bits) : : : : label)
#define KEY_OFF(label) KEY_SITE(".byte 0x0f, 0x1f, 0x44, 0, 0", 0, label)
#ifdef CONFIG_HAVE_JUMP_LABEL_HACK
#define KEY_ON(label) KEY_SITE("jmp %l0", 1, label)
#define KEY_SHORT(label) KEY_SITE("jmp %l0", 2, label)
#else
#define KEY_ON(label) KEY_SITE(".byte 0xe9\n.long %l0 - . - 4", 1, label)
#define KEY_SHORT(label) KEY_OFF(label)
#endif

#define EXTABLE(from, to, type) \
	IN_SECTION("__ex_table, \"a\"", ".balign 4\n.long " from " - ., " to " - ., " #type)
#define POINTER(faults) ((faults) ? (unsigned int *)0 : numbers)
/* As unsafe_get_user(), with a fixup elsewhere in the function. */
#define PROBE(faults, label) \
	asm goto("1: cmpl $0, (%0)\n" EXTABLE("1b", "%l1", 1)::"r"(POINTER(faults)) : "cc" : label)
/* As load_unaligned_zeropad(), whose fixup must follow at once. */
#define LOAD(variable, faults)                                        \
	asm volatile("1: addl (%1), %0\n2:\n" EXTABLE("1b", "2b", 20) \
		     : "+a"(variable)                                 \
		     : "D"(POINTER(faults))                           \
		     : "cc")

#define ALTERNATIVE(old, new)                                                                    \
	"661: " old "\n662:\n" IN_SECTION(".altinstr_replacement, \"ax\"", "663: " new "\n664:") \
		IN_SECTION(".altinstructions, \"a\"",                                            \
			   ".long 661b - ., 663b - ., 0x72\n.byte 662b - 661b, 664b - 663b")
#define ALTERNATIVE_SUM(variable, number)                                                   \
	asm volatile(ALTERNATIVE("addl $0x1000 + " #number ", %0", "xorl $" #number ", %0") \
		     : "+d"(variable)                                                       \
		     :                                                                      \
		     : "cc")
#define ALTERNATIVE_CALL(variable) \
	asm volatile(ALTERNATIVE(".fill 5, 1, 0x90", "call stir") : "+D"(variable) : : "cc")
/* As static_cpu_has(). Here the replacement gives the other answer, so that both are run. */
#define FEATURE_TEST \
	IN_SECTION(".altinstr_aux, \"ax\"", "6: testb $1, has_feature(%%rip)\njnz 7b\njmp %l0")
#define FEATURE(label) \
	asm goto(ALTERNATIVE("jmp 6f", "jmp %l0") "7:\n" FEATURE_TEST : : : "cc" : label)

#define LOCK_PREFIX IN_SECTION(".smp_locks, \"a\"", ".long 1f - .") "1: lock "
#define LOCKED_ADD(number) asm volatile(LOCK_PREFIX "addl $" #number ", %0" : "+m"(trace) : : "cc")

/* _THIS_IP_, as lockdep takes it: only as a name for the place. */
#define THIS_IP()                                              \
	do {                                                   \
		unsigned long here;                            \
		asm volatile("lea 0(%%rip), %0" : "=r"(here)); \
	} while (0)

#ifdef CONFIG_RETPOLINE
#define JUMP_RDX "jmp __x86_indirect_thunk_rdx\n"
#define CALL_RDX "call __x86_indirect_thunk_rdx\n"
#else
#define JUMP_RDX "jmp *%%rdx\n"
#define CALL_RDX "call *%rdx\n"
#endif
#ifdef CONFIG_RETHUNK
#define RET "jmp __x86_return_thunk\n"
#else
#define RET "ret\n"
#endif

/* These jump to the label l0, l1 or l2, by @index. Each finds the address in another way. */
#define JUMP(index, text)                                                                         \
	do {                                                                                      \
		asm goto(text : : "S"((unsigned long)(index)) : "rcx", "rdx", "cc" : l0, l1, l2); \
		__builtin_unreachable();                                                          \
	} while (0)
#define TABLE(size, less) \
	IN_SECTION(".rodata", ".balign 8\n8: " size " %l1 - " less ", %l2 - " less ", %l3 - " less)
#define ADD_OFFSET(base) "movslq 8f(, %0, 4), %%rcx\nadd %%rcx, %%rdx\n" TABLE(".long", base)
#define FROM_ENTRY(name) "mov $" #name ", %%rdx\n" ADD_OFFSET(#name)

#define JUMP_FROM_ENTRY(index, name) JUMP(index, FROM_ENTRY(name) JUMP_RDX)
#define JUMP_BY_RETURN(index, name) JUMP(index, FROM_ENTRY(name) "push %%rdx\n" RET)
#define JUMP_FROM_LABEL(index) JUMP(index, "lea %l2(%%rip), %%rdx\n" ADD_OFFSET("%l2") JUMP_RDX)
#define JUMP_FROM_THIS_IP(index) JUMP(index, "lea 0(%%rip), %%rdx\n9:\n" ADD_OFFSET("9b") JUMP_RDX)
#define JUMP_RELATIVE(index) JUMP(index, "lea 8f(%%rip), %%rdx\n" ADD_OFFSET("8b") JUMP_RDX)
#define JUMP_BIASED(index, bias) \
	JUMP(index,              \
	     "mov 8f(, %0, 8), %%rdx\nadd $" #bias ", %%rdx\n" TABLE(".quad", #bias) JUMP_RDX)

/* For functions in assembly, which start as the compiler's do. */
#define STRING(text) #text
#define PADDING(count) ".balign 16, 0x90\n.fill " STRING(count) ", 1, 0x90\n"
#define BEGIN(name)               \
	PADDING(COMPILER_PADDING) \
	".globl " #name "\n.type " #name ", @function\n" #name ":\ncall __fentry__\n"
#define END(name) ".size " #name ", . - " #name "\n"
