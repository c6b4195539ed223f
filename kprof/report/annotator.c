// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/annotator.h"

#include <capstone.h>

#include "lib/base/cursor.h"

struct label {
	uint64_t addr;
	const struct symbol *symbol;
};

struct annotated_unit {
	bool loaded;
	struct source *source;	  /* or NULL */
	VEC(struct label) labels; /* by address: variables, and a module's imports */
};

struct error *annotator_init(struct annotator *annotator, struct view *view)
{
	*annotator =
		(struct annotator){ .view = view,
				    .units = xcalloc(view->units.len, sizeof(*annotator->units)) };
	lister_init(&annotator->lister, view);
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &annotator->capstone) != CS_ERR_OK ||
	    cs_option(annotator->capstone, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT) != CS_ERR_OK ||
	    !(annotator->printed = cs_malloc(annotator->capstone)))
		return error_failed("the capstone library cannot print x86-64 in AT&T syntax");
	return NULL;
}

void annotator_deinit(struct annotator *annotator)
{
	for (size_t i = 0; i < annotator->lister.unit_count; i++) {
		source_close(annotator->units[i].source);
		vec_free(&annotator->units[i].labels);
	}
	free(annotator->units);
	lister_deinit(&annotator->lister);
	if (annotator->printed)
		cs_free(annotator->printed, 1);
	cs_close(&annotator->capstone);
}

static const struct annotated_unit *load(struct annotator *annotator, uint32_t number)
{
	struct annotated_unit *annotated = &annotator->units[number];
	struct view *view = annotator->view;
	struct unit *unit = view->units.at[number];

	if (annotated->loaded)
		return annotated;
	annotated->loaded = true;
	vec_for_each(symbol, &unit->image.symbols)
		if (symbol->size && symbol->type != STT_TLS && *symbol->name)
			vec_push(&annotated->labels, (struct label){ symbol->addr, symbol });
	vec_sort_by_key(&annotated->labels);

	const struct image *debug = finder_dwarf(&view->finder, unit);
	struct error *error =
		debug ? source_open_image(&annotated->source, debug, &unit->image) : NULL;

	if (error)
		view_warn(view, "%s", error->message);
	error_free(error);
	return annotated;
}

/* "name+0x12", or NULL. */
static char *name_address(struct annotator *annotator, const struct unit *unit, uint64_t addr)
{
	const struct label *label = vec_floor(&load(annotator, unit->number)->labels, addr);

	if (unit_routine_at(unit, addr))
		return spot_describe(annotator->view, unit_spot(unit, addr));
	if (!label || addr - label->addr >= label->symbol->size)
		return NULL;
	return addr == label->addr ?
		       xstrdup(label->symbol->name) :
		       xasprintf("%s+0x%" PRIx64, label->symbol->name, addr - label->addr);
}

struct subject {
	struct annotator *annotator;
	const struct routine *routine;
	struct extent_of_code extent;
};

static char *name_target(const struct subject *subject, uint64_t addr)
{
	uint64_t offset = addr - subject->routine->addr;

	if (offset < subject->extent.size)
		return xasprintf("+0x%" PRIx64, offset);
	if (offset - subject->extent.cold_offset < subject->extent.cold_size)
		return xasprintf("cold+0x%" PRIx64, offset - subject->extent.cold_offset);

	char *name = name_address(subject->annotator, subject->routine->unit, addr);

	return name ? name : xasprintf("0x%" PRIx64, addr);
}

static char *bytes_as_text(const struct insn *insn)
{
	char text[5 * INSN_MAX_LENGTH + 1], *end = text;

	for (size_t i = 0; i < insn->len; i++)
		end += sprintf(end, ",0x%02x", insn->bytes[i]);
	return xasprintf("%-7s %s", ".byte", text + 1);
}

/* Puts a name in place of a 32-bit field that is relative to %rip, or an address in a kernel. */
static void name_field(const struct subject *subject, const struct insn *insn, size_t at,
		       char **operands)
{
	int64_t value = (int64_t)load_s32(insn->bytes + at);
	bool relative = insn->rip_relative && at != insn->imm_at;
	AUTO_FREE char *name = relative || value < 0 ?
				       name_address(subject->annotator, subject->routine->unit,
						    relative ? insn->target : (uint64_t)value) :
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

static char *disassemble(const struct subject *subject, const struct insn *insn)
{
	cs_insn *printed = subject->annotator->printed;
	const uint8_t *bytes = insn->bytes;
	uint64_t addr = insn->addr;
	size_t size = insn->len;

	if (!bytes)
		return xstrdup("");
	if (!cs_disasm_iter(subject->annotator->capstone, &bytes, &size, &addr, printed) || size)
		return bytes_as_text(insn);
	if (insn_is_direct_branch(insn)) {
		AUTO_FREE char *target = name_target(subject, insn->target);

		return xasprintf("%-7s %s", printed->mnemonic, target);
	}
	if (!*printed->op_str)
		return xstrdup(printed->mnemonic);

	char *operands = xstrdup(printed->op_str);

	if (insn->imm_at - insn->disp_at == 4)
		name_field(subject, insn, insn->disp_at, &operands);
	if (insn->len - insn->imm_at == 4)
		name_field(subject, insn, insn->imm_at, &operands);

	char *text = xasprintf("%-7s %s", printed->mnemonic, operands);

	free(operands);
	return text;
}

static void add_marks(const struct subject *subject, const struct listed *line, text_vec *marks)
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
		AUTO_FREE char *key =
			name_address(subject->annotator, subject->routine->unit, line->key);
		AUTO_FREE char *target = name_target(subject, line->key_target);

		vec_push(marks,
			 xasprintf("static key %s%sto %s", key ? key : "", key ? " " : "", target));
	}
	for (size_t id = 0; id < ARRAY_SIZE(names); id++)
		if (names[id] && (line->sites & 1U << id))
			vec_push(marks, xstrdup(names[id]));
}

static int compare_counts(const void *left, const void *right)
{
	const struct jump *a = left, *b = right;

	return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->to, b->to);
}

static void add_targets(const struct subject *subject, const struct listed *line,
			struct annotation *annotation)
{
	const struct view *view = subject->annotator->view;
	const struct unit *unit = subject->routine->unit;
	const struct insn *insn = &line->insn;
	uint64_t spot = unit_spot(unit, line->origin ? line->origin : insn->addr);
	jump_vec *targets = &annotation->targets;

	if (insn->bytes && (!line->origin || insn->kind == INSN_RETURN))
		return;
	vec_for_range(call, &view->calls, spot, spot + insn->len)
		vec_push(targets, *call);
	if (!targets->len &&
	    (!insn->bytes || insn->kind == INSN_INDIRECT_JUMP || insn->kind == INSN_INDIRECT_CALL))
		vec_for_range(jump, &view->jumps, spot, spot + insn->len)
			vec_push(targets, *jump);
	if (targets->len == 1 && insn_is_direct_branch(insn) &&
	    (!unit_routine_at(unit, insn->target) ||
	     spot_entered(view, targets->at->to) == unit_routine_at(unit, insn->target)))
		targets->len = 0;
	vec_for_each(target, targets)
		annotation->target_total += target->count;
	vec_sort(targets, compare_counts);
	targets->len = MIN(targets->len, TARGETS_MAX);
}

void annotator_explain(struct annotator *annotator, const struct routine *routine,
		       struct extent_of_code extent, const struct listed *line,
		       struct annotation *annotation)
{
	struct subject subject = { annotator, routine, extent };
	struct source *source = load(annotator, routine->unit->number)->source;

	annotation_deinit(annotation);
	if (!line->insn.bytes)
		subject.extent.size = routine->reach;
	annotation->label = name_target(&subject, line->insn.addr);
	annotation->text = disassemble(&subject, &line->insn);
	add_marks(&subject, line, &annotation->marks);
	add_targets(&subject, line, annotation);
	if (source && (line->origin || !line->insn.bytes))
		source_frames(source, line->origin ? line->origin : line->insn.addr,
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

/* The last folder and the name. */
static const char *short_name(const char *path)
{
	const char *name = strrchr(path, '/');
	const char *folder = name ? memrchr(path, '/', name - path) : NULL;

	return folder ? folder + 1 : path;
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

char *annotation_notes(const struct annotation *annotation, const struct view *view)
{
	char *text = xstrdup("");

	vec_for_each(mark, &annotation->marks)
		append(&text, "%s[%s]", *text ? " " : "", *mark);
	vec_for_each(target, &annotation->targets) {
		AUTO_FREE char *name = spot_describe(view, target->to);

		append(&text, "%s%s %.0f%%",
		       target != annotation->targets.at ? ", " :
		       *text				? " -> " :
							  "-> ",
		       name, percent(target->count, annotation->target_total));
	}
	return text;
}

static void append_place(char **text, const struct frame *frame)
{
	append(text, "%s:%d", frame->file ? short_name(frame->file) : "?", frame->line);
}

char *annotation_place(const struct annotation *annotation)
{
	char *text = xstrdup("");

	if (annotation->frames.len)
		append_place(&text, annotation->frames.at);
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
		append_place(&text, vec_last(frames));
	return text;
}
