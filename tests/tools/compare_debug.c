// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * compare_debug BEFORE AFTER <PAIRS: asks libdw, the reader of drgn and perf, about both addresses
 * of each line from moved_instructions. For each question, prints its name, how many had an answer
 * before, and how many answers differ. The exit status is 1 if any does.
 *
 * Relocatable files are relocated by libdwfl, to the addresses that moved_instructions uses.
 */
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdio.h>

#include "kprof/object/placement.h"
#include "tests/tools/mutants.h"

enum question {
	UNIT,
	ARANGE,
	LINE,
	SCOPES,
	VARIABLES,
	FRAME,
	ADDRESS_QUESTIONS,
	RETURNS = ADDRESS_QUESTIONS,
	ENTRIES,
	LABELS,
	STRINGS,
	EXPRESSIONS,
	QUESTIONS,
};

static const char *const names[QUESTIONS] = { "unit",	   "arange",  "line",	    "scopes",
					      "variables", "frame",   "returns",    "entries",
					      "labels",	   "strings", "expressions" };

struct pair {
	uint64_t old, new;
};

typedef VEC(struct pair) pair_vec;

struct side {
	Dwfl *session;	       /* for a relocatable file */
	const pair_vec *moves; /* for BEFORE, the new address of each instruction */
	Dwarf *dwarf;
	Dwarf_Die unit, function;	     /* of the last address */
	uint64_t answers[ADDRESS_QUESTIONS]; /* hashes; 0 for no answer */
};

static size_t asked[QUESTIONS], differing[QUESTIONS], dropped;

static void mix(uint64_t *hash, uint64_t value)
{
	*hash = (*hash ^ value ^ *hash >> 31) * 0x9e3779b97f4a7c15 + 1;
}

static void mix_string(uint64_t *hash, const char *string)
{
	while (*string)
		mix(hash, *string++);
}

/* A pointer to a function must follow the function. */
static uint64_t expected_address(const struct side *side, uint64_t addr)
{
	const struct pair *pair = side->moves ? vec_find(side->moves, addr) : NULL;

	return pair ? pair->new : addr;
}

static void mix_operations(const struct side *side, uint64_t *hash, const Dwarf_Op *operations,
			   size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint8_t atom = operations[i].atom;

		mix(hash, atom);
		mix(hash, atom == DW_OP_addr ? expected_address(side, operations[i].number) :
					       operations[i].number);
		/* For these, the second number is a pointer into the file. */
		if (atom != DW_OP_entry_value && atom != DW_OP_GNU_entry_value &&
		    atom != DW_OP_implicit_value && atom != DW_OP_const_type &&
		    atom != DW_OP_GNU_const_type)
			mix(hash, operations[i].number2);
	}
}

static void ask_location(struct side *side, Dwarf_Die *die, unsigned int name, uint64_t addr)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations[8];
	size_t lengths[ARRAY_SIZE(operations)];
	int count = dwarf_getlocation_addr(dwarf_attr(die, name, &attribute), addr, operations,
					   lengths, ARRAY_SIZE(operations));

	for (int i = 0; i < count; i++) {
		mix(&side->answers[VARIABLES], dwarf_dieoffset(die));
		mix_operations(side, &side->answers[VARIABLES], operations[i], lengths[i]);
	}
}

/* Entries keep their offsets, so an offset stands for a name and a place of call. */
static void ask_scope(struct side *side, Dwarf_Die *scope, uint64_t addr)
{
	Dwarf_Die child;

	mix(&side->answers[SCOPES], dwarf_dieoffset(scope));
	ask_location(side, scope, DW_AT_frame_base, addr);
	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_haspc(&child, addr) > 0)
			ask_scope(side, &child, addr);
		else if (dwarf_tag(&child) == DW_TAG_variable ||
			 dwarf_tag(&child) == DW_TAG_formal_parameter)
			ask_location(side, &child, DW_AT_location, addr);
	}
}

static bool covers(Dwarf_Die *die, uint64_t addr)
{
	return die->addr && dwarf_haspc(die, addr) > 0;
}

static bool find_unit(struct side *side, uint64_t addr)
{
	for (Dwarf_CU *unit = NULL; !covers(&side->unit, addr);)
		if (dwarf_get_units(side->dwarf, unit, &unit, NULL, NULL, &side->unit, NULL))
			return false;
	return true;
}

static bool find_function(struct side *side, uint64_t addr)
{
	Dwarf_Die *die = &side->function;
	int end = covers(die, addr) ? 0 : dwarf_child(&side->unit, die);

	while (!end && !covers(die, addr))
		end = dwarf_siblingof(die, die);
	if (end)
		*die = (Dwarf_Die){ 0 };
	return !end;
}

static void ask_line(struct side *side, uint64_t addr)
{
	Dwarf_Line *line = dwarf_getsrc_die(&side->unit, addr);
	const char *file = dwarf_linesrc(line, NULL, NULL);
	unsigned int discriminator = 0;
	int number = 0, column = 0;

	if (!file)
		return;
	dwarf_lineno(line, &number);
	dwarf_linecol(line, &column);
	dwarf_linediscriminator(line, &discriminator);
	mix_string(&side->answers[LINE], file);
	mix(&side->answers[LINE], number);
	mix(&side->answers[LINE], column);
	mix(&side->answers[LINE], discriminator);
}

static void ask_frame(struct side *side, uint64_t addr)
{
	Dwarf_Frame *frame;
	Dwarf_Op buffer[3], *operations;
	size_t count;

	if (dwarf_cfi_addrframe(dwarf_getcfi(side->dwarf), addr, &frame))
		return;
	if (!dwarf_frame_cfa(frame, &operations, &count))
		mix_operations(side, &side->answers[FRAME], operations, count);
	for (int number = 0; number <= 16; number++) {
		mix(&side->answers[FRAME], number);
		if (!dwarf_frame_register(frame, number, buffer, &operations, &count))
			mix_operations(side, &side->answers[FRAME], operations, count);
	}
	free(frame);
}

static void ask(struct side *side, uint64_t addr)
{
	Dwarf_Die unit;

	memset(side->answers, 0, sizeof(side->answers));
	ask_frame(side, addr);
	if (dwarf_addrdie(side->dwarf, addr, &unit))
		side->answers[ARANGE] = dwarf_dieoffset(&unit);
	if (!find_unit(side, addr))
		return;
	side->answers[UNIT] = dwarf_dieoffset(&side->unit);
	ask_line(side, addr);
	if (find_function(side, addr))
		ask_scope(side, &side->function, addr);
}

static void count_answer(enum question question, uint64_t where, uint64_t old, uint64_t new)
{
	asked[question] += old != 0;
	if (old != new &&differing[question]++ < 3)
		fprintf(stderr, "%s: differs for 0x%" PRIx64 "\n", names[question], where);
}

static uint64_t address_in(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr addr;

	return dwarf_formaddr(dwarf_attr(die, name, &attribute), &addr) ? 0 : addr;
}

/* As gdb and perf find it. */
static uint64_t entry_point(Dwarf_Die *die)
{
	Dwarf_Addr base, begin, end;

	return !dwarf_entrypc(die, &begin) || dwarf_ranges(die, 0, &base, &begin, &end) > 0 ?
		       begin :
		       0;
}

static void compare_point(enum question question, const pair_vec *pairs, uint64_t old, uint64_t new)
{
	const struct pair *pair = vec_find(pairs, old);

	if (pair && !new &&question == LABELS)
		dropped++;
	else if (pair)
		count_answer(question, old, pair->new, new);
}

/* The hashes of the strings that an entry points to, and of its expressions that hold at every
 * address. */
struct die_values {
	const struct side *side;
	uint64_t strings, expressions;
};

static int mix_attribute(Dwarf_Attribute *attribute, void *context)
{
	struct die_values *values = context;
	unsigned int form = dwarf_whatform(attribute);
	const char *string = form == DW_FORM_string ? NULL : dwarf_formstring(attribute);
	Dwarf_Op *operations;
	size_t count;

	if (string)
		mix_string(&values->strings, string);
	else if (form == DW_FORM_exprloc && !dwarf_getlocation(attribute, &operations, &count))
		mix_operations(values->side, &values->expressions, operations, count);
	return DWARF_CB_OK;
}

static void compare_values(const struct side *before, Dwarf_Die *old, const struct side *after,
			   Dwarf_Die *new)
{
	struct die_values was = { .side = before }, is = { .side = after };

	dwarf_getattrs(old, mix_attribute, &was, 0);
	dwarf_getattrs(new, mix_attribute, &is, 0);
	count_answer(STRINGS, dwarf_dieoffset(old), was.strings, is.strings);
	count_answer(EXPRESSIONS, dwarf_dieoffset(old), was.expressions, is.expressions);
}

static void compare_entries(const struct side *before, Dwarf_Die *old, const struct side *after,
			    const pair_vec *ends)
{
	const pair_vec *starts = before->moves;
	Dwarf_Die new, child;
	int tag = dwarf_tag(old);
	unsigned int returns = tag == DW_TAG_GNU_call_site ? DW_AT_low_pc : DW_AT_call_return_pc;

	if (!dwarf_offdie(after->dwarf, dwarf_dieoffset(old), &new) || dwarf_tag(&new) != tag)
		must(error_failed("entry 0x%" PRIx64 " has moved", dwarf_dieoffset(old)));
	compare_values(before, old, after, &new);
	compare_point(RETURNS, ends, address_in(old, returns), address_in(&new, returns));
	compare_point(LABELS, starts, address_in(old, DW_AT_call_pc),
		      address_in(&new, DW_AT_call_pc));
	if (tag == DW_TAG_label)
		compare_point(LABELS, starts, address_in(old, DW_AT_low_pc),
			      address_in(&new, DW_AT_low_pc));
	if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
		compare_point(ENTRIES, starts, entry_point(old), entry_point(&new));
	for (int end = dwarf_child(old, &child); !end; end = dwarf_siblingof(&child, &child))
		compare_entries(before, &child, after, ends);
}

/* The module's name is its path. */
static int find_elf(Dwfl_Module *module, void **placed, const char *name, Dwarf_Addr base,
		    char **path, Elf **elf)
{
	(void)module, (void)placed, (void)base, (void)path, (void)elf;
	return open(name, O_RDONLY | O_CLOEXEC);
}

static int section_address(Dwfl_Module *module, void **placed, const char *name, Dwarf_Addr base,
			   const char *section_name, GElf_Word index, const GElf_Shdr *header,
			   Dwarf_Addr *addr)
{
	const struct image *image = *placed;

	(void)module, (void)name, (void)base, (void)section_name, (void)header;
	*addr = image->sections.at[index].addr;
	return 0;
}

static struct side open_side(const char *path, struct image *placed)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = find_elf,
						  .section_address = section_address };
	struct side side = { 0 };

	if (placed->type == ET_REL) {
		Dwarf_Addr bias;
		void **context;

		side.session = dwfl_begin(&callbacks);

		Dwfl_Module *module =
			dwfl_report_module(side.session, path, MODULE_BASE, UINT64_MAX);

		dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
		*context = placed;
		side.dwarf = dwfl_module_getdwarf(module, &bias);
	} else {
		side.dwarf = dwarf_begin(open(path, O_RDONLY | O_CLOEXEC), DWARF_C_READ);
	}
	if (!side.dwarf)
		must(error_failed("%s: %s", path,
				  side.session ? dwfl_errmsg(-1) : dwarf_errmsg(-1)));
	return side;
}

static void close_side(struct side *side)
{
	if (side->session)
		dwfl_end(side->session);
	else
		dwarf_end(side->dwarf);
}

/* @all has the added jumps too. The other two lists are sorted by the old address. */
static void read_pairs(pair_vec *all, pair_vec *starts, pair_vec *ends)
{
	for (char line[100]; fgets(line, sizeof(line), stdin);) {
		char *at = line;
		uint64_t old = strtoull(at, &at, 0), new = strtoull(at, &at, 0);
		uint64_t old_length = strtoull(at, &at, 0), new_length = strtoull(at, &at, 0);

		vec_push(all, (struct pair){ old, new });
		if (old_length) {
			vec_push(starts, (struct pair){ old, new });
			vec_push(ends, (struct pair){ old + old_length, new + new_length });
		}
	}
	vec_sort_by_key(starts);
	vec_sort_by_key(ends);
}

static void compare(struct side *before, struct side *after)
{
	AUTO_VEC pair_vec all = { 0 };
	AUTO_VEC pair_vec starts = { 0 };
	AUTO_VEC pair_vec ends = { 0 };
	AUTO_VEC u64_vec units = { 0 };

	read_pairs(&all, &starts, &ends);
	before->moves = &starts;
	vec_for_each(pair, &all) {
		ask(before, pair->old);
		ask(after, pair->new);
		for (enum question question = 0; question < ADDRESS_QUESTIONS; question++)
			count_answer(question, pair->old, before->answers[question],
				     after->answers[question]);
		if (before->answers[UNIT] &&
		    (!units.len || *vec_last(&units) != before->answers[UNIT]))
			vec_push(&units, before->answers[UNIT]);
	}
	vec_sort_by_key(&units);
	vec_for_each(offset, &units)
		if (offset == units.at || offset[-1] != *offset)
			compare_entries(before, dwarf_offdie(before->dwarf, *offset, &before->unit),
					after, &ends);
	before->moves = NULL;
}

int main(int argc, char **argv)
{
	CLEANUP(image_close) struct image placed = { 0 };
	int status = 0;

	if (argc != 3)
		must(error_failed("usage: compare_debug BEFORE AFTER <PAIRS"));
	must(image_open(&placed, argv[2]));
	if (placed.type == ET_REL)
		must(module_place(&placed, PLACE_APART));

	CLEANUP(close_side) struct side before = open_side(argv[1], &placed);
	CLEANUP(close_side) struct side after = open_side(argv[2], &placed);

	compare(&before, &after);
	for (enum question question = 0; question < QUESTIONS; question++) {
		printf("%s %zu %zu\n", names[question], asked[question], differing[question]);
		status |= differing[question] != 0;
	}
	printf("dropped %zu\n", dropped);
	return status;
}
