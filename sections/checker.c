// SPDX-License-Identifier: GPL-2.0-or-later
#include "sections/checker.h"

void checker_init(struct checker *checker, const struct symtab *symtab, const table_vec *tables,
		  const reloc_vec *relocs, findings *list)
{
	const struct table *alternatives = &tables->at[TABLE_ALTERNATIVES];
	uint64_t furthest = 0;

	*checker = (struct checker){
		.image = symtab->image, .symtab = symtab, .relocs = relocs, .findings = list
	};
	for (size_t i = 0; i < alternatives->count; i++) {
		uint64_t site = table_get(alternatives, i, FIELD_SITE);

		vec_push(&checker->alternatives,
			 (struct range){ site, site + alternative_site_length(alternatives, i) });
	}
	vec_sort_by_key(&checker->alternatives);
	vec_for_each(window, &checker->alternatives)
		window->end = furthest = MAX(furthest, window->end);
	sweep_init(&checker->sweep, symtab);
}

void checker_deinit(struct checker *checker)
{
	sweep_deinit(&checker->sweep);
	vec_free(&checker->alternatives);
}

void checker_start_table(struct checker *checker, const char *kind, const char *name)
{
	checker->kind = kind;
	checker->name = name;
	checker->unchecked = 0;
}

void checker_start_entry(struct checker *checker, size_t index, uint64_t site)
{
	checker->index = index;
	checker->site = site;
	checker->in_doubt = false;
}

void entry_error(struct checker *checker, const char *fault, const char *format, ...)
{
	AUTO_FREE char *rule = xasprintf("%s.%s", checker->kind, fault);
	va_list args;

	va_start(args, format);
	AUTO_FREE char *cause = xvasprintf(format, args);
	va_end(args);
	findings_error(checker->findings, rule, checker->site, "%s entry %zu: %s", checker->name,
		       checker->index, cause);
}

void entry_unchecked(struct checker *checker)
{
	checker->unchecked += !checker->in_doubt;
	checker->in_doubt = true;
}

bool checker_decode(struct checker *checker, uint64_t addr, struct insn *insn)
{
	const struct section *section = image_section_at(checker->image, addr);

	return section && insn_decode(section->data + (addr - section->addr),
				      section->addr + section->size - addr, addr, insn);
}

bool checker_is_variable(const struct checker *checker, const struct table *table, uint64_t addr)
{
	return image_is_data(checker->image, addr) && addr - table->addr >= table->size;
}

const struct symbol *checker_import(const struct checker *checker, uint64_t addr)
{
	const struct reloc *reloc = vec_find(checker->relocs, addr);
	const struct symbol *symbol = reloc ? &checker->image->symbols.at[reloc->symbol] : NULL;

	if (checker->image->type != ET_REL || !symbol || !*symbol->name ||
	    reloc->type == R_X86_64_NONE)
		return NULL;
	return symbol->section == SHN_UNDEF ? symbol : NULL;
}

bool checker_in_alternative(const struct checker *checker, uint64_t addr)
{
	const struct range *window = vec_floor(&checker->alternatives, addr);

	return window && addr < window->end;
}

bool checker_is_whole(struct checker *checker, uint64_t addr, size_t size)
{
	uint64_t at = addr;
	struct insn insn;

	if (sweep_mark(&checker->sweep, addr) == MARK_INSIDE)
		return false;
	for (; at - addr < size; at += insn.len) {
		if (!checker_decode(checker, at, &insn)) {
			entry_unchecked(checker);
			return true;
		}
	}
	return at - addr == size;
}

bool check_boundary(struct checker *checker, uint64_t addr, const char *what)
{
	enum mark mark = sweep_mark(&checker->sweep, addr);

	if (mark == MARK_UNKNOWN)
		entry_unchecked(checker);
	if (mark == MARK_INSIDE)
		entry_error(checker, "boundary", "its %s is in the middle of an instruction", what);
	return mark == MARK_START;
}

bool site_insn(struct checker *checker, struct insn *insn)
{
	return check_boundary(checker, checker->site, "site") &&
	       checker_decode(checker, checker->site, insn);
}

bool covering_insn(struct checker *checker, struct insn *insn)
{
	uint64_t addr = checker->site;

	while (checker->site - addr < INSN_MAX_LENGTH &&
	       sweep_mark(&checker->sweep, addr) == MARK_INSIDE)
		addr--;
	if (sweep_mark(&checker->sweep, addr) == MARK_START && checker_decode(checker, addr, insn))
		return true;
	entry_unchecked(checker);
	return false;
}

void check_span(struct checker *checker, uint64_t site, size_t length)
{
	const struct symbol *function = function_at(checker->symtab, site);

	if (!check_boundary(checker, site, "site"))
		return;
	if (!checker_is_whole(checker, site, length) ||
	    (function && function->sized && site + length > function->addr + function->max_size))
		entry_error(checker, "length",
			    "its %zu bytes are not whole instructions of one function", length);
}

/* Whether bytes that no symbol names follow the table and read as one more entry. */
static bool goes_on(const struct checker *checker, const struct table *table)
{
	uint64_t end = table->addr + table->size;
	size_t symbols = 0;

	if (!table->count ||
	    !image_bytes(checker->image, table->addr, (table->count + 1) * table->stride))
		return false;
	vec_for_range(ref, &checker->symtab->by_addr, end, end + 1)
		symbols++;

	uint64_t next = table_get(table, table->count, FIELD_SITE);

	/* Without IBT, a pointer to any traced function reads as an ftrace site. */
	if (table->sorted && next <= table_get(table, table->count - 1, FIELD_SITE))
		return false;
	return symbols == 1 && image_is_code(checker->image, next) &&
	       table_entry_fits(table, table->count, checker->image);
}

/* The kernel goes by the symbols, so they must take in the whole table. */
static const char *bounds_problem(const struct checker *checker, const struct table *table)
{
	const char *name =
		table->id == TABLE_RUNTIME_CONSTANTS ? table->name : table->type->section;
	const struct section *section = name ? image_section(checker->image, name) : NULL;

	if (table->problem)
		return table->problem;
	if (section && section->size &&
	    (section->addr != table->addr || section->size != table->size))
		return "the symbols at its bounds do not match its section";
	return goes_on(checker, table) ? "its entries go on past the symbol at its end" : NULL;
}

/*
 * sort_main_extable() in kernel/extable.c sorts at boot unless the build has cleared its flag.
 * Before Linux 5.17, ftrace_process_locs() in kernel/trace/ftrace.c always sorts its table.
 */
static bool is_sorted_at_boot(const struct image *image, const struct table *table)
{
	if (table->id == TABLE_FTRACE_SITES) {
		AUTO_FREE char *release = image_kernel_release(image);

		return release && strverscmp(release, "5.17") < 0;
	}

	const uint8_t *flag =
		image_bytes(image, image_address(image, "main_extable_sort_needed"), 1);

	return table->id == TABLE_EXCEPTIONS && image_symbol(image, "main_extable_sort_needed") &&
	       flag && *flag;
}

void check_table(struct checker *checker, const struct table *table)
{
	const char *problem = bounds_problem(checker, table);
	AUTO_FREE char *bounds_rule = xasprintf("%s.bounds", table->type->name);
	bool is_sorted = table->sorted && !is_sorted_at_boot(checker->image, table);
	uint64_t previous = 0;

	checker_start_table(checker, table->type->name, table->name);
	if (problem)
		findings_error(checker->findings, bounds_rule, 0, "%s: %s", table->name, problem);
	for (size_t index = 0; index < table->count; index++) {
		uint64_t site = table_get(table, index, FIELD_SITE);

		checker_start_entry(checker, index, site);
		if (!table_entry_fits(table, index, checker->image)) {
			entry_error(checker, "range", "it points outside the code");
			continue;
		}
		if (!site && table->type->zero_is_unused)
			continue;
		if (is_sorted && site < previous)
			entry_error(checker, "order", "it lies below the entry before it");
		previous = site;
		table->type->check(checker, table, index);
	}
}
