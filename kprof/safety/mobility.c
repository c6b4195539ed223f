// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Shows that a function of a relocatable file may leave its place. The other rules have shown that
 * nothing unknown points into it. These add that all which leads to its entry can follow it, and
 * that no other code depends on being next to it.
 */
#include "arch/x86/scan.h"
#include "kprof/object/placement.h"
#include "kprof/safety/safety.h"
#include "lib/base/text.h"

/* The smallest prefix that a kernel uses, which holds a kCFI hash. Fewer NOPs are alignment. */
#define PREFIX_MIN 5
#define ALIGN_MAX 64
/* At most this many bytes of immediate follow a RIP-relative displacement. */
#define IMMEDIATE_MAX 4

/*
 * find_module_sections() in kernel/module/main.c and the kernel's linker script give a meaning to
 * .noinstr.text, .sched.text and the like. Names that start with ".text.." are special too.
 */
static bool is_plain_text(const struct section *section)
{
	return !(section->flags & SHF_GROUP) &&
	       (!strcmp(section->name, ".text") ||
		(starts_with(section->name, ".text.") && !starts_with(section->name, ".text..")));
}

static bool lets_code_move(const struct object *kernel, const struct section *section)
{
	return is_plain_text(section) || section_capacity(&kernel->image, section);
}

/* Clang may leave a local label within the prefix. */
static bool is_prefix_symbol(const struct symbol *symbol)
{
	return function_is_prefix(symbol) ||
	       (symbol->type == STT_NOTYPE && starts_with(symbol->name, ".L"));
}

/* The first symbol of the function's prefix, or the function itself. */
static const struct symbol *first_prefix_symbol(const struct symtab *symtab,
						const struct symbol *function)
{
	const struct symbol *first = function;

	while (first > symtab->functions.at && first[-1].section == function->section &&
	       is_prefix_symbol(first - 1))
		first--;
	return first;
}

static bool runs_on(const struct object *kernel, const struct symbol *function)
{
	CLEANUP(func_deinit) struct func func = { 0 };

	func_load(&func, kernel, function);
	return !func.decoded || !stops_at_end(&func);
}

/* Any other symbol may mark the end of something else, such as a range of addresses. */
static bool symbols_can_follow(const struct symtab *symtab, const struct symbol *function,
			       uint64_t prefix)
{
	vec_for_range(ref, &symtab->by_addr, prefix, function->addr + 1)
		if (ref->addr < function->addr ? !is_prefix_symbol(ref->symbol) :
						 ref->symbol->type != STT_FUNC)
			return false;
	return true;
}

/*
 * patch_dest() in arch/x86/kernel/callthunks.c writes into the bytes before an entry, and a kCFI
 * check reads its hash there. This finds where they may start, and takes whole instructions.
 */
static uint64_t find_prefix(const struct safety *safety, const struct mobility *mobility,
			    uint64_t first_symbol)
{
	uint64_t start = prefix_start(&safety->prefixes, mobility->addr, mobility->gap_addr);

	if (first_symbol == mobility->addr && mobility->addr - start < PREFIX_MIN)
		return mobility->addr;
	return padding_end(safety->kernel, mobility->gap_addr, MIN(start, first_symbol));
}

char *cold_part_name(const struct symbol *function)
{
	char *name = xasprintf("%s.cold.%" PRIu32, function->name, function->number);

	/*
	 * cleanup_symbol_name() in kernel/kallsyms.c cuts a name at ".llvm." in Linux 6.1. The part
	 * would then have the name of its function, and a kprobe on that name would be ambiguous.
	 */
	for (char *suffix = name; (suffix = strstr(suffix, ".llvm."));)
		suffix[strlen(".llvm")] = '_';
	return name;
}

/*
 * klp_check_stack_func() in kernel/livepatch/transition.c and kprobe_add_ksym_blacklist() in
 * kernel/kprobes.c both take a function to be one range.
 */
static bool may_split(const struct object *kernel, const struct symbol *function)
{
	AUTO_FREE char *cold_name = cold_part_name(function);

	return !kernel_has_livepatch(kernel) &&
	       !object_site(kernel, TABLE_KPROBE_BLACKLIST, function->addr) &&
	       !image_symbol(&kernel->image, cold_name);
}

/* The largest power of two, up to ALIGN_MAX, that every link aligns @function to. */
static uint32_t alignment_of(const struct object *kernel, const struct symbol *function)
{
	const struct section *section = &kernel->image.sections.at[function->section];
	uint64_t offset = (function->addr - section->addr) | MIN(MAX(section->align, 1), ALIGN_MAX);

	return offset & -offset;
}

/* Half of the functions have twice the compiler's alignment by chance, so three quarters decide. */
uint32_t usual_alignment(const struct object *kernel)
{
	for (uint32_t align = ALIGN_MAX;; align /= 2) {
		size_t all = 0, aligned = 0;

		vec_for_each(function, &kernel->symtab.functions) {
			if (is_prefix_symbol(function) || function_is_fragment(function))
				continue;
			all++;
			aligned += alignment_of(kernel, function) >= align;
		}
		if (4 * aligned >= 3 * all)
			return align;
	}
}

struct mobility mobility_of(const struct safety *safety, const struct symbol *function)
{
	const struct object *kernel = safety->kernel;
	const struct symtab *symtab = &kernel->symtab;
	const struct section *section = &kernel->image.sections.at[function->section];
	const struct symbol *first = first_prefix_symbol(symtab, function);
	const struct symbol *before =
		first > symtab->functions.at && first[-1].section == function->section ? first - 1 :
											 NULL;
	struct mobility mobility = { .addr = function->addr,
				     .gap_addr =
					     before ? before->addr + before->size : section->addr,
				     .align = alignment_of(kernel, function) };

	/* The padding that the function before may grow into must not move away with this one. */
	mobility.prefix = MAX(find_prefix(safety, &mobility, first->addr),
			      before ? MIN(capacity_end(safety, before), first->addr) : 0);
	/* More than the usual alignment is chance, unless it took more than the usual padding. */
	if (before && mobility.prefix - mobility.gap_addr < safety->function_align)
		mobility.align = MIN(mobility.align, safety->function_align);
	mobility.home = is_plain_text(section) ? NULL : section;
	mobility.may_move = lets_code_move(kernel, section) &&
			    symbols_can_follow(symtab, function, mobility.prefix) &&
			    padding_end(kernel, mobility.gap_addr, first->addr) == first->addr &&
			    !(before && runs_on(kernel, before));
	mobility.may_split = may_split(kernel, function);
	return mobility;
}

/* The function whose entry is @addr, or that has @addr in the gap before it; or NULL. */
static struct mobility *function_after(const mobility_vec *functions, uint64_t addr)
{
	size_t index = vec_lower_bound(functions, addr);

	return index < functions->len && functions->at[index].gap_addr <= addr ?
		       &functions->at[index] :
		       NULL;
}

static void keep_in_place(struct mobility *mobility)
{
	if (mobility)
		mobility->may_move = false;
}

/* These tables describe the prefix, and their entries simply follow it. */
static bool describes_prefix(const struct object *kernel, const struct reloc *reloc,
			     const struct mobility *function)
{
	const struct section *section = image_section_at(&kernel->image, reloc->addr);

	if (reloc->addr - kernel->orc.ip_addr < kernel->orc.entries.len * ORC_IP_SIZE)
		return true;
	return reloc->value >= function->prefix && section &&
	       (!strcmp(section->name, "__patchable_function_entries") ||
		reloc->addr - kernel->tables.at[TABLE_CFI_SITES].addr <
			kernel->tables.at[TABLE_CFI_SITES].size);
}

/*
 * A relocation can follow an entry. In code we take a relative one to count from the end of its
 * field, so we give up on any that would name the entry if an immediate came after the field.
 */
static void search_relocs(const struct object *kernel, const mobility_vec *functions)
{
	vec_for_each(reloc, &kernel->relocs) {
		const struct symbol *symbol = &kernel->image.symbols.at[reloc->symbol];

		if (reloc->type == R_X86_64_NONE)
			continue;
		/* A sum that starts from the function and ends outside it, such as a physical
		 * address. */
		if (symbol->type == STT_FUNC && reloc->value + 4 - symbol->addr > symbol->size + 4)
			keep_in_place(function_after(functions, symbol->addr));
		if (!range_holds(kernel->core_text, reloc->value + 4))
			continue;

		bool biased =
			reloc_is_relative(reloc) && image_is_code(&kernel->image, reloc->addr);
		uint64_t target = reloc->value + (biased ? 4 : 0);
		struct mobility *function = function_after(functions, target);

		if (!function && biased)
			function = function_after(functions, target + IMMEDIATE_MAX);
		if (function && function->addr != target &&
		    !describes_prefix(kernel, reloc, function))
			keep_in_place(function);
	}
}

/* A name as cleanup_symbol_name() leaves it. The caller frees it. */
static char *kallsyms_name(const struct symbol *symbol)
{
	const char *suffix = strstr(symbol->name, ".llvm.");

	return xstrndup(symbol->name,
			suffix ? (size_t)(suffix - symbol->name) : strlen(symbol->name));
}

/*
 * klp_find_object_symbol() in kernel/livepatch/core.c tells the kernel's symbols of one name apart
 * by the order of their addresses, which the tools that make a live patch take from the objects.
 */
void keep_namesakes_in_place(const struct safety *safety, mobility_vec *functions)
{
	const struct symtab *symtab = &safety->kernel->symtab;
	CLEANUP(strmap_deinit) struct strmap uses = { 0 };
	CLEANUP(texts_free) text_vec names = { 0 };

	if (!kernel_has_livepatch(safety->kernel))
		return;
	vec_for_each(ref, &symtab->by_addr) {
		vec_push(&names, kallsyms_name(ref->symbol));
		++*strmap_put(&uses, *vec_last(&names));
	}
	vec_for_each(function, functions)
		vec_for_range(ref, &symtab->by_addr, function->addr, function->addr + 1)
			if (*strmap_get(&uses, names.at[ref - symtab->by_addr.at]) > 1)
				keep_in_place(function);
}

static void add_reference(const struct object *kernel, const mobility_vec *functions,
			  const struct symbol *source, const struct insn *insn,
			  struct entry_references *references)
{
	struct mobility *function = function_after(functions, insn->target);
	uint64_t field = insn_relative_field(insn);

	if (!function || (field && object_has_reloc_at(kernel, field)))
		return;
	if (function->addr != insn->target)
		keep_in_place(function);
	else if (field)
		vec_push(&references->fields,
			 (struct relative_field){ field, insn_end(insn), insn->target });
	else if (source->addr != function->addr)
		vec_push(&references->short_calls,
			 (struct short_call){
				 range_holds(symbol_range(source), insn->addr) ? source->addr : 0,
				 function->addr });
}

bool makes_short_call(const struct object *kernel, const struct symbol *caller, uint64_t callee)
{
	AUTO_VEC insn_vec insns = { 0 };

	object_decode(kernel, symbol_range(caller), &insns);
	vec_for_each(insn, &insns)
		if (insn_jump_target(insn) == callee && !insn_relative_field(insn))
			return true;
	return false;
}

/* Bytes that do not decode might be any kind of reference. */
static void search_bytes(const struct object *kernel, const mobility_vec *functions,
			 struct range range)
{
	const uint8_t *code = object_code(kernel, range.addr, range_size(range));

	for (uint64_t i = 0; code && i < range_size(range); i++) {
		uint64_t targets[POSSIBLE_TARGETS_MAX];
		size_t count =
			possible_targets(code + i, range_size(range) - i, range.addr + i, targets);

		while (count--)
			keep_in_place(function_after(functions, targets[count]));
	}
}

static void search_section(const struct object *kernel, const mobility_vec *functions,
			   const struct section *section, struct entry_references *references)
{
	uint64_t searched = section->addr, end = section->addr + section->size;
	AUTO_VEC insn_vec insns = { 0 };

	vec_for_range(source, &kernel->symtab.functions, section->addr, end) {
		search_bytes(kernel, functions, (struct range){ searched, source->addr });
		object_decode(kernel,
			      (struct range){ source->addr, source->addr + source->max_size },
			      &insns);
		vec_for_each(insn, &insns)
			if (insn->rip_relative || insn_is_direct_branch(insn))
				add_reference(kernel, functions, source, insn, references);
		searched = insns.len ? insn_end(vec_last(&insns)) : source->addr;
	}
	search_bytes(kernel, functions, (struct range){ searched, end });
}

void entry_references_find(const struct safety *safety, mobility_vec *functions,
			   struct entry_references *references)
{
	const struct object *kernel = safety->kernel;

	search_relocs(kernel, functions);
	/* A reference from another section has a relocation. */
	vec_for_each(section, &kernel->image.sections)
		if (section_is_code(section) && lets_code_move(kernel, section))
			search_section(kernel, functions, section, references);
}
