// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * generate SEED COUNT [KIND...]: prints a C program of COUNT functions, for kernel.h. Each takes a
 * number, ends soon, and gives a result that depends on no address. A function is named after its
 * kind, which is the one thing in it that most functions lack.
 */
#include "tests/tools/mutants.h"

#define MAX_DEPTH 2
/* Chains of calls are no longer than this, which bounds a function's running time. */
#define MAX_HEIGHT 2

struct callee {
	char *name;
	unsigned int height;
};

struct generator {
	struct mutants dice;
	VEC(struct callee) callees;
	unsigned int functions, labels, lines;
	const char *name;    /* of the function that is being written */
	unsigned int height; /* of the calls that it makes */
	bool no_asm_goto;
};

static unsigned int roll(struct generator *g, unsigned int limit)
{
	return pick(&g->dice, limit);
}

/* Prints @text with each # as a number below 100. */
static void put(struct generator *g, const char *text)
{
	for (; *text; text++)
		if (*text == '#')
			printf("%u", roll(g, 100));
		else
			putchar(*text);
}

#define ONE_OF(g, ...) \
	((const char *[]){ __VA_ARGS__ })[roll(g, ARRAY_SIZE(((const char *[]){ __VA_ARGS__ })))]

/* The condition goes between @before and @after. */
static void condition(struct generator *g, const char *before, const char *after)
{
	printf("%s%s(", before, ONE_OF(g, "", "", "likely", "unlikely"));
	put(g, ONE_OF(g, "a & 8 << # % 16", "x & 1 << # % 5", "(a >> # % 16 & 7) < 3",
		      "(int)(a << # % 16) < #", "(a + # & 0x30) == 0", "(x + # & 15) > 4",
		      "a & 0x40 && x & 1 << # % 5", "a & 0x100 || x == # % 16"));
	printf(")%s", after);
}

static unsigned int next_line(struct generator *g)
{
	return ++g->lines & 0xffff;
}

/* An earlier function. */
static const char *callee(struct generator *g)
{
	const struct callee *chosen = &g->callees.at[roll(g, g->callees.len)];

	/* A call to a neighbour may be a short jump, with no relocation. */
	if (!roll(g, 3))
		chosen = vec_last(&g->callees);
	g->height = MAX(g->height, chosen->height + 1);
	return chosen->name;
}

static void pointer_to_callee(struct generator *g)
{
	printf("({ int (*p)(long) = %s; OPAQUE(p); p; })", callee(g));
}

static void statement(struct generator *g, unsigned int depth);

static void block(struct generator *g, unsigned int depth)
{
	puts("{");
	statement(g, depth + 1);
	if (!roll(g, 3))
		statement(g, depth + 1);
	puts("}");
}

static void simple_statement(struct generator *g)
{
	switch (roll(g, 24)) {
	case 0:
	case 1:
		printf("a += %s(a >> 3);\n", callee(g));
		break;
	case 2:
		printf("a ^= ");
		pointer_to_callee(g);
		puts("(a);");
		break;
	case 3:
		printf("WARN(%u);\n", next_line(g));
		break;
	case 4:
		condition(g, "LOAD(a, ", ");\n");
		break;
	case 5:
	case 6:
		put(g, ONE_OF(g, "ALTERNATIVE_SUM(a, #);\n", "ALTERNATIVE_CALL(a);\n",
			      "LOCKED_ADD(#);\n", "THIS_IP();\n"));
		break;
	case 7:
		puts("cold_note(a);");
		break;
	default:
		put(g,
		    ONE_OF(g, "NOTE(#);\n", "NOTE(a);\n", "a = a * 1#1 + #; OPAQUE(a);\n",
			   "a ^= a >> 7; OPAQUE(a);\n", "a += numbers[a >> 4 & 15]; OPAQUE(a);\n",
			   "a += x + #; OPAQUE(a);\n"));
	}
}

static void switch_statement(struct generator *g, bool dense)
{
	unsigned int count = dense ? 5 + roll(g, 3) : 2 + roll(g, 2);

	printf("switch (a >> %u & %s) {\n", roll(g, 16), dense ? "7" : "0x111");
	for (unsigned int i = 0; i < count; i++) {
		printf("case %u:\n", dense ? i : (i + 1) % 2 + (i + 1) / 2 * 0x110);
		simple_statement(g);
		if (roll(g, 4))
			puts("break;");
	}
	puts("default:");
	simple_statement(g);
	puts("}");
}

/* An asm goto either leads round a block, or to one that is out of line. */
static void asm_goto(struct generator *g, unsigned int depth)
{
	unsigned int label = g->labels++;

	if (roll(g, 4))
		printf("%s(", ONE_OF(g, "KEY_OFF", "KEY_ON", "KEY_SHORT", "FEATURE"));
	else
		condition(g, "PROBE(", ", ");
	printf("to%u);\n", label);
	if (roll(g, 2)) {
		block(g, depth);
		printf("to%u:;\n", label);
	} else {
		printf("if (0) {\nto%u:\n", label);
		block(g, depth);
		puts("}");
	}
}

static void loop(struct generator *g, unsigned int depth)
{
	printf("for (unsigned int i = a >> %u & 3; i--;) {\n", roll(g, 16));
	statement(g, depth + 1);
	if (roll(g, 2)) {
		condition(g, "if (", ONE_OF(g, ") break;\n", ") continue;\n"));
		simple_statement(g);
	}
	puts("}");
}

static void statement(struct generator *g, unsigned int depth)
{
	unsigned int choice = depth < MAX_DEPTH ? roll(g, depth ? 60 : 12) : 12;

	if (choice < 6) {
		condition(g, "if (", ") ");
		block(g, depth);
		if (choice < 2) {
			printf("else ");
			block(g, depth);
		}
	} else if (choice < 8 && !g->no_asm_goto) {
		asm_goto(g, depth);
	} else if (choice <= 8) {
		loop(g, depth);
	} else if (choice == 9) {
		switch_statement(g, false);
	} else if (choice == 10) {
		put(g, "if ((a >> 5 & 7) == # % 8) return a + #;\n");
	} else if (choice == 11) {
		condition(g, "if (", ") ");
		printf("WARN(%u);\n", next_line(g));
	} else {
		simple_statement(g);
	}
}

static void begin(struct generator *g, const char *attributes, const char *name)
{
	printf("\n%s noinline int %s(long x)\n{\n", attributes, name);
	put(g, "unsigned int a = x * 0x9e3779#1u + #;\n");
	statement(g, 0);
	g->functions++;
}

static void begin_any(struct generator *g)
{
	begin(g, ONE_OF(g, "", "", "", "static", "static", "static", "", "__cold"), g->name);
}

static void end(struct generator *g)
{
	/* Compiling takes most of the test's time, so few functions are long. */
	for (unsigned int count = roll(g, 16) ? 1 : 6; count--;)
		statement(g, 0);
	puts("return a;\n}");
}

static void plain(struct generator *g)
{
	begin_any(g);
	end(g);
}

/* Only a direct call leads to the inner function, so the compiler may change its convention. */
static void outer(struct generator *g)
{
	AUTO_FREE char *inner = xasprintf("f%u_inner", g->functions + 1);

	begin(g, ONE_OF(g, "", "static", "static"), inner);
	end(g);
	begin_any(g);
	condition(g, "if (", ") ");
	printf("%s %s(a);\n", ONE_OF(g, "a +=", "return"), inner);
	end(g);
	g->height++;
}

static void recursive(struct generator *g)
{
	begin_any(g);
	printf("if (x & 3) %s %s((a & ~3) | ((x & 3) - 1));\n", ONE_OF(g, "a ^=", "return"),
	       g->name);
	end(g);
}

static void dense_switch(struct generator *g)
{
	begin_any(g);
	switch_statement(g, true);
	end(g);
}

static void tail_call(struct generator *g)
{
	begin_any(g);
	condition(g, "if (", ") ");
	printf("return %s(%s);\n", callee(g), ONE_OF(g, "a", "x"));
	end(g);
}

static void indirect_tail_call(struct generator *g)
{
	begin_any(g);
	printf("static int (*const table[])(long) = { %s, ", callee(g));
	printf("%s };\n", callee(g));
	condition(g, "if (", ") return ");
	if (roll(g, 2))
		printf("table[a >> 9 & 1]");
	else
		pointer_to_callee(g);
	puts("(a);");
	end(g);
}

static void no_return(struct generator *g)
{
	begin_any(g);
	for (unsigned int count = 1 + roll(g, 2); count--;) {
		put(g, "if ((a >> # % 16 & 7) == 3) ");
		if (roll(g, 2))
			printf("BUG(%u);\n", next_line(g));
		else
			put(g, "panic(a + #);\n");
	}
	end(g);
	/* It would cut its callers short. */
	g->height = MAX_HEIGHT;
}

/*
 * @jump goes to one of three labels, by the variable i. Branches mostly lead to them too, since
 * code that only a computed jump reaches looks dead, and that alone keeps a function as it is.
 */
static void computed_goto(struct generator *g, const char *jump)
{
	/* With retpolines, Clang 14 cannot compile both kinds of goto in one function. */
	g->no_asm_goto = strstr(jump, "goto");
	begin(g, "__one_part", g->name);
	for (int label = 0; label < 3; label++)
		if (roll(g, 8))
			printf("if ((a >> %d & 7) == 1) goto l%d;\n", 3 * label + 4, label);
	printf("unsigned int i = (a >> 14) %% 3;\n%s;\n", jump);
	for (int label = 0; label < 3; label++) {
		printf("l%d: NOTE(%d);\n", label, label);
		statement(g, 1);
	}
	end(g);
	/* Nothing calls it, so that a difference shows in it alone. */
	g->height = MAX_HEIGHT;
}

static void goto_with_operand(struct generator *g, const char *macro, const char *operand)
{
	AUTO_FREE char *jump = xasprintf("%s(i, %s)", macro, operand);

	computed_goto(g, jump);
}

static void goto_table(struct generator *g)
{
	computed_goto(g, "static void *const table[] = { &&l0, &&l1, &&l2 };\ngoto *table[i]");
}

static void goto_differences(struct generator *g)
{
	computed_goto(g, "static const int table[] = { &&l0 - &&l1, 0, &&l2 - &&l1 };\n"
			 "goto *(&&l1 + table[i])");
}

static void goto_from_entry(struct generator *g)
{
	goto_with_operand(g, "JUMP_FROM_ENTRY", g->name);
}

static void goto_by_return(struct generator *g)
{
	goto_with_operand(g, "JUMP_BY_RETURN", g->name);
}

static void goto_from_label(struct generator *g)
{
	computed_goto(g, "JUMP_FROM_LABEL(i)");
}

static void goto_from_this_ip(struct generator *g)
{
	computed_goto(g, "JUMP_FROM_THIS_IP(i)");
}

static void goto_relative(struct generator *g)
{
	computed_goto(g, "JUMP_RELATIVE(i)");
}

static void goto_biased(struct generator *g)
{
	goto_with_operand(g, "JUMP_BIASED", ONE_OF(g, "6000", "0x400000", "(-0x400000)"));
}

/* Branches that only lead forward, with the running value in %edi. */
static void assembly_body(struct generator *g)
{
	for (unsigned int count = 1 + roll(g, 4); count--;) {
		put(g, "\"imul $1#1, %edi\\n ror $5, %edi\\n test $1 << (# & 15), %edi\\n ");
		printf("%s 2f\\n\"\n", ONE_OF(g, "jz", "jnz"));
		for (unsigned int adds = 1 + roll(g, 4); adds--;)
			put(g, "\"add $#, %edi\\n\"\n");
		put(g, ONE_OF(g, "", "", "\"mov %edi, %eax\\n\" RET\n",
			      "\"jmp 3f\\n2: xor $#, %edi\\n3:\\n\"\n"));
		puts("\"2:\\n\"");
	}
}

/*
 * A function that ends with @last and continues in the next. They are in assembly, since no C
 * says which block comes last, nor what the registers hold after it.
 */
static void runs_on(struct generator *g, const char *last)
{
	printf("\nint %s(long x);\nasm(\".text\\n\" BEGIN(%s)\n", g->name, g->name);
	assembly_body(g);
	printf("%s END(%s)\nBEGIN(f%u_next)\n", last, g->name, g->functions + 1);
	assembly_body(g);
	printf("\"mov %%edi, %%eax\\n\" RET END(f%u_next));\n", g->functions + 1);
	g->functions += 2;
	g->height = MAX_HEIGHT;
}

static void call_runs_on(struct generator *g)
{
	runs_on(g, ONE_OF(g, "\"call stir\\n\"", "\"call stir_by_tail_call\\n\"",
			  "\"call stir_or_panic\\n\"", "\"call stir_by_running_on\\n\"",
			  "\"mov $stir, %rdx\\n\" CALL_RDX"));
}

static void warn_runs_on(struct generator *g)
{
	AUTO_FREE char *trap = xasprintf("TRAP(%u, 1)", next_line(g));

	runs_on(g, trap);
}

static void code_runs_on(struct generator *g)
{
	runs_on(g, ONE_OF(g, "\"inc %edi\\n\"", "\"nop\\n\"", "\"test $8, %edi\\n jz first\\n\""));
}

static const struct kind {
	const char *name;
	void (*write)(struct generator *g);
	unsigned int weight;
} kinds[] = {
#define KIND(name, weight)          \
	{                           \
#name, name, weight \
	}
	KIND(plain, 40),
	KIND(outer, 8),
	KIND(recursive, 4),
	KIND(dense_switch, 4),
	KIND(tail_call, 8),
	KIND(indirect_tail_call, 4),
	KIND(no_return, 8),
	KIND(goto_table, 1),
	KIND(goto_differences, 1),
	KIND(goto_from_entry, 2),
	KIND(goto_by_return, 1),
	KIND(goto_from_label, 1),
	KIND(goto_from_this_ip, 2),
	KIND(goto_relative, 1),
	KIND(goto_biased, 2),
	KIND(call_runs_on, 3),
	KIND(warn_runs_on, 2),
	KIND(code_runs_on, 1),
};

static void write_function(struct generator *g, const struct kind *kind)
{
	char *name = xasprintf("f%u_%s", g->functions, kind->name);

	g->name = name;
	g->height = 0;
	g->no_asm_goto = false;
	kind->write(g);
	printf("RUNNABLE(%s);\n", name);
	if (g->height < MAX_HEIGHT)
		vec_push(&g->callees, (struct callee){ name, g->height });
	else
		free(name);
}

static const struct kind *kind_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strcmp(kinds[i].name, name) == 0)
			return &kinds[i];
	must(error_failed("generate: %s is no kind of function; generate.c lists them", name));
	return NULL;
}

int main(int argc, char **argv)
{
	struct generator g = { 0 };
	AUTO_VEC VEC(const struct kind *) urn = { 0 };

	if (argc < 3) {
		fputs("usage: generate SEED COUNT [KIND...]\n", stderr);
		return 2;
	}
	for (int i = 3; i < argc; i++)
		vec_push(&urn, kind_named(argv[i]));
	for (size_t i = 0; argc == 3 && i < ARRAY_SIZE(kinds); i++)
		for (unsigned int copies = kinds[i].weight; copies--;)
			vec_push(&urn, &kinds[i]);
	g.dice.random = strtoull(argv[1], NULL, 10);
	puts("#include \"kernel.h\"\n\nnoinline int first(long x)\n{\nreturn NOTE(x);\n}");
	vec_push(&g.callees, (struct callee){ xstrdup("first"), 0 });
	while (g.functions < strtoul(argv[2], NULL, 10))
		write_function(&g, urn.at[roll(&g, urn.len)]);
	vec_for_each(known, &g.callees)
		free(known->name);
	vec_free(&g.callees);
	return 0;
}
