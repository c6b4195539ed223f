// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/annotator.h"

#include <capstone.h>

#include "lib/base/cursor.h"

struct error *annotator_init(struct annotator *annotator, struct profile_view *view)
{
	*annotator = (struct annotator){ .view = view };
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &annotator->capstone) != CS_ERR_OK ||
	    cs_option(annotator->capstone, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT) != CS_ERR_OK ||
	    !(annotator->printed = cs_malloc(annotator->capstone)))
		return error_failed("the capstone library cannot print x86-64 in AT&T syntax");
	return NULL;
}

void annotator_deinit(struct annotator *annotator)
{
	if (annotator->printed)
		cs_free(annotator->printed, 1);
	cs_close(&annotator->capstone);
}

static void load_debug_info(struct profile_view *view, struct dso *dso)
{
	if (dso->annotated)
		return;
	dso->annotated = true;
	vec_for_each(symbol, &dso->object.image.symbols)
		if (symbol->size && symbol->type != STT_TLS && *symbol->name)
			vec_push(&dso->variables, (struct symbol_ref){ symbol->addr, symbol, 0 });
	vec_sort_by_key(&dso->variables);

	const struct image *debug = dso_loader_dwarf(&view->loader, dso);
	struct error *error = debug ? source_open(&dso->source, debug, &dso->object.image) : NULL;

	if (error)
		profile_view_warn(view, dso, "%s", error->message);
	error_free(error);
}

struct annotated_func {
	struct annotator *annotator;
	const struct hist_entry *entry;
	struct range hot, cold;
	const struct addr_map *map; /* if this is the new code; names come from the old file */
};

static uint64_t old_address(const struct annotated_func *func, uint64_t addr)
{
	return func->map ? addr_map_to_old(func->map, addr) : addr;
}

/* Returns "name+0x12" for an address in the same dso as @func, or NULL if no symbol covers it. */
static char *name_address(const struct annotated_func *func, uint64_t addr)
{
	const struct dso *dso = func->entry->dso;
	const struct symbol_ref *variable = vec_floor(&dso->variables, addr);

	if (dso_find_entry(dso, addr))
		return dso_addr_describe(func->annotator->view, dso_addr_pack(dso, addr));
	if (!variable || addr - variable->addr >= variable->symbol->size)
		return NULL;
	return addr == variable->addr ?
		       xstrdup(variable->symbol->name) :
		       xasprintf("%s+0x%" PRIx64, variable->symbol->name, addr - variable->addr);
}

static char *name_target(const struct annotated_func *func, uint64_t addr)
{
	if (range_holds(func->hot, addr))
		return xasprintf("+0x%" PRIx64, addr - func->hot.addr);
	if (range_holds(func->cold, addr))
		return xasprintf("cold+0x%" PRIx64, addr - func->cold.addr);

	char *name = name_address(func, old_address(func, addr));

	return name ? name : xasprintf("0x%" PRIx64, addr);
}

static char *bytes_as_text(const struct insn *insn)
{
	char text[5 * INSN_MAX_LENGTH + 1], *end = text;

	for (size_t i = 0; i < insn->len; i++)
		end += sprintf(end, ",0x%02x", insn->bytes[i]);
	return xasprintf("%-7s %s", ".byte", text + 1);
}

/*
 * Replaces the 32-bit field at byte @at with a symbol's name in @operands, if the field is relative
 * to %rip or is a sign-extended kernel address.
 */
static void name_field(const struct annotated_func *func, const struct insn *insn, size_t at,
		       char **operands)
{
	int64_t value = (int64_t)load_s32(insn->bytes + at);
	bool relative = insn->rip_relative && at != insn->imm_at;
	AUTO_FREE char *name =
		relative || value < 0 ?
			name_address(func,
				     old_address(func, relative ? insn->target : (uint64_t)value)) :
			NULL;
	AUTO_FREE char *number =
		xasprintf("%s0x%" PRIx64, value < 0 ? "-" : "", value < 0 ? -value : value);
	const char *found = name ? strstr(*operands, number) : NULL;

	if (found) {
		AUTO_FREE char *old = *operands;

		*operands = xasprintf("%.*s%s%s", (int)(found - old), old, name,
				      found + strlen(number));
	}
}

static char *disassemble(const struct annotated_func *func, const struct insn *insn)
{
	cs_insn *printed = func->annotator->printed;
	const uint8_t *bytes = insn->bytes;
	uint64_t addr = insn->addr;
	size_t size = insn->len;

	if (!bytes)
		return xstrdup("");
	if (!cs_disasm_iter(func->annotator->capstone, &bytes, &size, &addr, printed) || size)
		return bytes_as_text(insn);
	if (insn_is_direct_branch(insn)) {
		AUTO_FREE char *target = name_target(func, insn->target);

		return xasprintf("%-7s %s", printed->mnemonic, target);
	}
	if (!*printed->op_str)
		return xstrdup(printed->mnemonic);

	char *operands = xstrdup(printed->op_str);

	if (insn->imm_at - insn->disp_at == 4)
		name_field(func, insn, insn->disp_at, &operands);
	if (insn->len - insn->imm_at == 4)
		name_field(func, insn, insn->imm_at, &operands);

	char *text = xasprintf("%-7s %s", printed->mnemonic, operands);

	free(operands);
	return text;
}

static void add_marks(const struct annotated_func *func, const struct disasm_line *line,
		      text_vec *marks)
{
	static const char *const names[] = {
		[TABLE_ALTERNATIVES] = "alternative",
		[TABLE_PARAVIRT] = "paravirt",
		[TABLE_STATIC_CALLS] = "static call",
		[TABLE_EXCEPTIONS] = "may fault",
		[TABLE_BUGS] = "WARN or BUG",
		[TABLE_SMP_LOCKS] = "SMP lock",
		[TABLE_RETPOLINE_SITES] = "retpoline",
		[TABLE_RETURN_SITES] = "return thunk",
		[TABLE_CFI_TRAPS] = "kCFI trap",
		[TABLE_ENDBR_SEALS] = "sealed",
		[TABLE_FTRACE_SITES] = "ftrace",
		[TABLE_RUNTIME_CONSTANTS] = "runtime constant",
	};

	if (line->key_target) {
		AUTO_FREE char *key = name_address(func, line->key);
		AUTO_FREE char *target = name_target(func, line->key_target);

		vec_push(marks,
			 xasprintf("static key %s%sto %s", key ? key : "", key ? " " : "", target));
	}
	for (size_t id = 0; id < ARRAY_SIZE(names); id++)
		if (names[id] && (line->sites & TABLE_BIT(id)))
			vec_push(marks, xstrdup(names[id]));
}

static int compare_counts(const void *left, const void *right)
{
	const struct dso_branch *a = left, *b = right;

	return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->to, b->to);
}

/* Lists where an instruction really went, unless its text already says so. */
static void add_targets(const struct annotated_func *func, const struct disasm_line *line,
			struct annotation *annotation)
{
	const struct profile_view *view = func->annotator->view;
	const struct dso *dso = func->entry->dso;
	const struct insn *insn = &line->insn;
	uint64_t dso_addr = dso_addr_pack(dso, line->origin ? line->origin : insn->addr);
	const struct hist_entry *named = dso_find_entry(dso, old_address(func, insn->target));
	dso_branch_vec *targets = &annotation->targets;

	if (insn->bytes && (!line->origin || insn->kind == INSN_RETURN))
		return;
	vec_for_range(call, &view->calls, dso_addr, dso_addr + insn->len)
		vec_push(targets, *call);
	if (!targets->len &&
	    (!insn->bytes || insn->kind == INSN_INDIRECT_JUMP || insn->kind == INSN_INDIRECT_CALL))
		vec_for_range(branch, &view->branches, dso_addr, dso_addr + insn->len)
			vec_push(targets, *branch);
	if (targets->len == 1 && insn_is_direct_branch(insn) &&
	    (!named || callee_at(view, targets->at->to) == named))
		targets->len = 0;
	vec_for_each(target, targets)
		annotation->target_total += target->count;
	vec_sort(targets, compare_counts);
	targets->len = MIN(targets->len, TARGETS_MAX);
}

/* The DWARF of a restored kernel describes the code as kprof rewrote it. */
static uint64_t described_at(const struct dso *dso, uint64_t addr)
{
	return dso->object.is_restored ? addr_map_to_new(&dso->object.map, addr) : addr;
}

void annotate_line(struct annotator *annotator, const struct hist_entry *entry,
		   const struct moved_func *moved, const struct disasm_line *line,
		   struct annotation *annotation)
{
	struct annotated_func func = { annotator, entry, .hot = symbol_range(entry->symbol) };

	load_debug_info(annotator->view, entry->dso);
	annotation_deinit(annotation);
	if (moved) {
		func.hot = moved->hot;
		func.cold = moved->cold;
		func.map = annotator->map;
	}
	/* Without the code, counts in the padding after the function get lines too. */
	if (!line->insn.bytes)
		func.hot.end = func.hot.addr + entry->symbol->max_size;
	annotation->label = name_target(&func, line->insn.addr);
	annotation->text = disassemble(&func, &line->insn);
	add_marks(&func, line, &annotation->marks);
	add_targets(&func, line, annotation);
	if (entry->dso->source && (line->origin || !line->insn.bytes))
		source_frames(entry->dso->source,
			      described_at(entry->dso, line->origin ?: line->insn.addr),
			      &annotation->frames);
}

void annotation_deinit(struct annotation *annotation)
{
	free(annotation->label);
	free(annotation->text);
	texts_free(&annotation->marks);
	vec_free(&annotation->frames);
	vec_free(&annotation->targets);
	*annotation = (struct annotation){ 0 };
}

/* "ipv4/tcp.c" for "net/ipv4/tcp.c". */
static const char *short_name(const char *path)
{
	const char *name = strrchr(path, '/');
	const char *dir = name ? memrchr(path, '/', name - path) : NULL;

	return dir ? dir + 1 : path;
}

PRINTF(2, 3) static void append(char **text, const char *format, ...)
{
	AUTO_FREE char *start = *text;
	va_list args;

	va_start(args, format);
	AUTO_FREE char *rest = xvasprintf(format, args);
	va_end(args);
	*text = xasprintf("%s%s", start, rest);
}

char *annotation_notes(const struct annotation *annotation, const struct profile_view *view)
{
	char *text = xstrdup("");

	vec_for_each(mark, &annotation->marks)
		append(&text, "%s[%s]", *text ? " " : "", *mark);
	vec_for_each(target, &annotation->targets) {
		AUTO_FREE char *name = dso_addr_describe(view, target->to);

		append(&text, "%s%s %.0f%%",
		       target != annotation->targets.at ? ", " :
		       *text				? " -> " :
							  "-> ",
		       name, percent(target->count, annotation->target_total));
	}
	return text;
}

static void append_location(char **text, const struct frame *frame)
{
	append(text, "%s:%d", frame->file ? short_name(frame->file) : "?", frame->line);
}

char *annotation_location(const struct annotation *annotation)
{
	char *text = xstrdup("");

	if (annotation->frames.len)
		append_location(&text, annotation->frames.at);
	return text;
}

char *annotation_inlined(const struct annotation *annotation, size_t elided)
{
	const frame_vec *frames = &annotation->frames;
	char *text = xstrdup(elided ? "... " : "");

	for (size_t i = 1 + elided; i < frames->len; i++)
		append(&text, "%s%s ", i > 1 ? "> " : "",
		       frames->at[i].function ? frames->at[i].function : "?");
	if (frames->len > 1)
		append_location(&text, vec_last(frames));
	return text;
}
