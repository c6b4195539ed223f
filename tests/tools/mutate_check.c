// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * mutate_check VMLINUX SEED ROUNDS: damages each table in each way, ROUNDS times. A mutant counts
 * as caught only if check fails that very table.
 */
#include "kprof/check/check.h"
#include "kprof/object/kernel.h"
#include "sections/checker.h"
#include "tests/tools/mutants.h"

#define FAR 0x10000000

struct subject {
	struct mutants mutants;
	struct checker checker; /* of the undamaged kernel, to excuse mutants by */
	struct table table;
	size_t index;
};

static uint8_t *table_copy(struct subject *subject)
{
	return mutant_at(&subject->mutants, subject->table.addr);
}

static bool is_start(struct subject *subject, uint64_t addr)
{
	return sweep_mark(&subject->checker.sweep, addr) != MARK_INSIDE;
}

/* Whether the table may name any instruction there, so that the next one is as good. */
static bool takes_any_instruction(struct subject *subject, int field)
{
	const struct table *table = &subject->table;
	struct insn insn;

	/* The warnings with arguments of Linux 6.19 on. */
	if (table->id == TABLE_BUGS)
		return checker_decode(&subject->checker, table_get(table, subject->index, field),
				      &insn) &&
		       insn.kind != INSN_UD;
	return field == FIELD_TARGET || table->id == TABLE_ALTERNATIVES ||
	       table->id == TABLE_EXCEPTIONS || table->id == TABLE_PARAVIRT || !table->type->check;
}

static enum mutation shift(struct subject *subject, int field, int64_t by)
{
	const struct table *table = &subject->table;
	uint64_t was = table_get(table, subject->index, field), is = was + by;

	if (!was)
		return NOT_APPLICABLE;
	table_set(table, table_copy(subject), subject->index, field, is);
	if (by == FAR)
		return DAMAGED;
	if (table->id == TABLE_SMP_LOCKS)
		return *image_bytes(subject->checker.image, MAX(was, is), 1) == OPCODE_LOCK &&
				       is_start(subject, MIN(was, is)) &&
				       !is_start(subject, MAX(was, is)) ?
			       EXEMPT :
			       DAMAGED;
	if (table->id == TABLE_ALTERNATIVES && field == FIELD_TARGET &&
	    !alternative_replacement_length(table, subject->index))
		return EXEMPT;
	if (table->type->sorted && table->id != TABLE_FTRACE_SITES &&
	    checker_in_alternative(&subject->checker, is))
		return EXEMPT;
	return takes_any_instruction(subject, field) && is_start(subject, is) ? EXEMPT : DAMAGED;
}

static int64_t one_byte(struct subject *subject)
{
	return pick(&subject->mutants, 2) ? 1 : -1;
}

static enum mutation site_by_a_byte(struct subject *subject)
{
	return shift(subject, FIELD_SITE, one_byte(subject));
}

static enum mutation target_by_a_byte(struct subject *subject)
{
	return shift(subject, FIELD_TARGET, one_byte(subject));
}

static enum mutation site_out_of_range(struct subject *subject)
{
	return shift(subject, FIELD_SITE, FAR);
}

static enum mutation target_out_of_range(struct subject *subject)
{
	return shift(subject, FIELD_TARGET, FAR);
}

static enum mutation wrong_order(struct subject *subject)
{
	const struct table *table = &subject->table;
	size_t index = subject->index;

	if (!index || !(table->type->sorted || table->type->may_name_data))
		return NOT_APPLICABLE;

	uint64_t first = table_get(table, index - 1, FIELD_SITE),
		 second = table_get(table, index, FIELD_SITE);

	if (first == second || !first)
		return NOT_APPLICABLE;
	table_set(table, table_copy(subject), index - 1, FIELD_SITE, second);
	table_set(table, table_copy(subject), index, FIELD_SITE, first);
	if (table->type->may_name_data) {
		uint8_t *name = table_copy(subject) + index * table->stride + 4;
		uint32_t later = load_u32(name);

		store_u32(name, load_u32(name - table->stride) - table->stride);
		store_u32(name - table->stride, later + table->stride);
	}
	return DAMAGED;
}

static enum mutation wrong_length(struct subject *subject)
{
	const struct table *table = &subject->table;
	uint8_t *entry = table_copy(subject) + subject->index * table->stride;

	if (table->id != TABLE_ALTERNATIVES && table->id != TABLE_PARAVIRT)
		return NOT_APPLICABLE;

	uint8_t *length = entry + (table->id == TABLE_PARAVIRT ? 9 : table->stride == 14 ? 12 : 10);

	if (table->id == TABLE_ALTERNATIVES && pick(&subject->mutants, 2)) {
		length[1] = length[0] + 1;
		return DAMAGED;
	}
	*length += one_byte(subject);
	return is_start(subject, table_get(table, subject->index, FIELD_SITE) + *length) ? EXEMPT :
											   DAMAGED;
}

static enum mutation move_stop(struct subject *subject, int64_t by)
{
	const struct table *table = &subject->table;
	AUTO_FREE char *name = table->type->stop ? xstrdup(table->type->stop) :
						   xasprintf("__stop_%s", table->name);
	const struct symbol *stop = image_symbol(subject->checker.image, name);

	if (!stop)
		return NOT_APPLICABLE;
	add_to_u64(mutant_symbol(&subject->mutants, stop, offsetof(Elf64_Sym, st_value)), by);
	return DAMAGED;
}

static enum mutation wrong_size(struct subject *subject)
{
	return move_stop(subject, one_byte(subject));
}

static enum mutation wrong_count(struct subject *subject)
{
	return move_stop(subject, -(int64_t)subject->table.stride);
}

static enum mutation wrong_state(struct subject *subject)
{
	const struct orc_table *orc = &subject->mutants.original->orc;
	uint8_t *flags =
		mutant_at(&subject->mutants, orc->state_addr + subject->index * ORC_STATE_SIZE + 4);

	if (subject->table.addr != orc->ip_addr)
		return NOT_APPLICABLE;
	/* An unknown register for SP or for BP, or an unused bit. */
	store_u16(flags,
		  load_u16(flags) | 0xf << 4 * (uint8_t[]){ 0, 1, 3 }[pick(&subject->mutants, 3)]);
	return DAMAGED;
}

static const struct {
	const char *name;
	enum mutation (*apply)(struct subject *subject);
} ways[] = {
	{ "site moved by a byte", site_by_a_byte },
	{ "target moved by a byte", target_by_a_byte },
	{ "site out of range", site_out_of_range },
	{ "target out of range", target_out_of_range },
	{ "wrong order", wrong_order },
	{ "wrong length", wrong_length },
	{ "wrong size", wrong_size },
	{ "wrong count", wrong_count },
	{ "wrong state", wrong_state },
};

static bool fails(struct mutants *mutants, const char *name)
{
	CLEANUP(object_close) struct object mutant;
	CLEANUP(check_deinit) struct check check = { 0 };

	open_mutant(mutants, &mutant);
	check_tables(&check, &mutant);
	vec_for_each(report, &check.tables)
		if (report->status == STATUS_FAILED && (!name || strcmp(report->name, name) == 0))
			return true;
	return false;
}

static void try_ways(struct subject *subject, struct table table)
{
	for (size_t way = 0; table.count && way < ARRAY_SIZE(ways); way++) {
		enum mutation mutation = NOT_APPLICABLE;

		subject->table = table;
		start_mutant(&subject->mutants);
		for (int tries = 0; tries < 16 && mutation == NOT_APPLICABLE; tries++) {
			subject->index = pick(&subject->mutants, table.count);
			mutation = ways[way].apply(subject);
		}
		if (mutation == NOT_APPLICABLE)
			continue;

		bool caught = fails(&subject->mutants, table.name);

		score(&subject->mutants, ways[way].name, mutation, caught);
		if (!caught && mutation == DAMAGED)
			printf("missed: %s entry %zu: %s\n", table.name, subject->index,
			       ways[way].name);
	}
}

/* ORC's addresses and the switch tables, described so that the same mutations apply to them. */
static const struct table_type orc_type = { .stop = "__stop_orc_unwind_ip",
					    .fields = { { "address", 0, FIELD_REL32 } },
					    .sorted = true };
static const struct table_type switch_type = { .fields = { { "case", 0, FIELD_ABS64 } } };

static struct table pseudo_table(const struct object *kernel, const struct table_type *type,
				 const char *name, uint64_t addr, size_t stride, size_t count)
{
	return (struct table){ .id = TABLE_CALL_SITES,
			       .type = type,
			       .name = name,
			       .addr = addr,
			       .stride = stride,
			       .count = count,
			       .data = image_bytes(&kernel->image, addr, stride * count) };
}

int main(int argc, char **argv)
{
	CLEANUP(object_close) struct object kernel = { 0 };
	AUTO_VEC switch_table_vec switches = { 0 };
	struct subject subject = { .mutants.original = &kernel };

	if (argc != 4)
		return 2;
	must(kernel_open(&kernel, argv[1]));
	checker_init(&subject.checker, &kernel.symtab, &kernel.tables, &kernel.relocs, NULL);
	switch_tables_find(&subject.checker, &switches);
	subject.mutants.random = strtoull(argv[2], NULL, 0);
	start_mutant(&subject.mutants);
	must(fails(&subject.mutants, NULL) ? error_failed("the undamaged kernel fails") : NULL);
	for (uint64_t rounds = strtoull(argv[3], NULL, 0); rounds; rounds--) {
		const struct switch_table *cases =
			switches.len ? &switches.at[pick(&subject.mutants, switches.len)] : NULL;

		try_ways(&subject, pseudo_table(&kernel, &orc_type, "orc", kernel.orc.ip_addr,
						ORC_IP_SIZE, kernel.orc.entries.len));
		vec_for_each(table, &kernel.tables)
			try_ways(&subject, *table);
		/* Without a bound in the code, a case out of range only looks like the table's end.
		 */
		if (cases && cases->exact)
			try_ways(&subject, pseudo_table(&kernel, &switch_type, "switch-tables",
							cases->addr, 8, cases->cases));
	}
	checker_deinit(&subject.checker);
	return finish_mutants(&subject.mutants);
}
