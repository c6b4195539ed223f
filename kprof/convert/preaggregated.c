// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * BOLT's pre-aggregated text. Addresses are hexadecimal, perhaps with "BUILD-ID:" in front, or with
 * "X:" for one outside the binary.
 *
 *   B FROM TO COUNT MISPREDICTS		a taken branch
 *   F START END COUNT				a range entered from the same function
 *   f START END COUNT, or r			one entered from outside, or by a return
 *   T FROM TO END COUNT [MISPREDICTS], or R	a branch and the range after it
 *   S ADDRESS COUNT				a plain sample
 *   E NAME					the event of the samples that follow
 *
 * In T and R, an END of -1 makes it a B, and a FROM of -1, -2 or -3 makes it an F, f or r.
 */
#include "kprof/convert/steps.h"
#include "lib/base/decompress.h"
#include "lib/base/lines.h"
#include "lib/base/text.h"

#define NO_END UINT64_MAX
#define LEAST_SPECIAL (UINT64_MAX - 2)
/* As the location for -2 and -3. */
#define LOCATION_OUTSIDE (LOCATION_FIRST_ADDRESS - 1)

struct preaggregated_parser {
	struct convert_ctx *ctx;
	struct line_reader lines;
	char *build_id;
	uint64_t total;
	bool has_branches;
	bool in_other_event, warned;
};

/* After a build-id, an address may also be an offset from the binary's first segment. */
static uint64_t first_segment(const struct image *image)
{
	return image->segments.len ? image->segments.at[0].addr : 0;
}

static struct error *take_location(struct preaggregated_parser *parser, uint64_t *location)
{
	const struct object *binary = parser->ctx->binary;
	struct line_reader *lines = &parser->lines, probe = *lines;
	const char *word;
	size_t length;
	uint64_t addr;

	lines_word(&probe, &word, &length);

	const char *colon = memchr(word, ':', length);
	bool foreign =
		colon && (*word == 'X' || (!parser->ctx->options->ignore_build_id &&
					   strncasecmp(word, parser->build_id, colon - word) != 0));

	lines->at = colon ? colon + 1 : word;
	if (lines->end - lines->at > 2 && strncasecmp(lines->at, "0x", 2) == 0)
		lines->at += 2;
	if (length == 2 && *word == '-' && word[1] >= '1' && word[1] <= '3') {
		addr = -(uint64_t)(word[1] - '0');
		*lines = probe;
	} else if (!lines_hex(lines, &addr)) {
		return lines_expected(lines, "a hexadecimal address");
	}
	if (colon && addr < first_segment(&binary->image))
		addr += first_segment(&binary->image);
	if (addr >= LEAST_SPECIAL)
		*location = addr == NO_END ? LOCATION_NONE : LOCATION_OUTSIDE;
	else if (foreign)
		*location = LOCATION_OTHER_OBJECT;
	else if (image_is_code(&binary->image, addr - parser->ctx->summary->slide))
		*location = addr - parser->ctx->summary->slide;
	else if (binary->is_kernel != ((int64_t)addr < 0) && addr)
		*location = binary->is_kernel ? LOCATION_USER : LOCATION_KERNEL;
	else
		*location = LOCATION_UNKNOWN;
	return NULL;
}

/* Keeping the sum of all counts in range keeps every later sum in range. */
static struct error *take_count(struct preaggregated_parser *parser, uint64_t *count)
{
	struct line_reader before = parser->lines;

	if (!lines_decimal(&parser->lines, count))
		return lines_expected(&before, "a count");
	if (!range_fits(parser->total, *count, FDATA_MAX_COUNT / 2))
		return lines_expected(&before, "counts that add up to less than 2^62");
	parser->total += *count;
	return NULL;
}

static uint64_t known(uint64_t location)
{
	return location == LOCATION_NONE || location == LOCATION_OUTSIDE ? LOCATION_UNKNOWN :
									   location;
}

static void add_record(struct branch_counts *counts, char type, const uint64_t *locations,
		       uint64_t count, uint64_t mispredicts)
{
	uint64_t first = known(locations[0]), second = known(locations[1]);
	bool is_trace = type == 'T' || type == 'R';
	uint64_t end = locations[is_trace ? 2 : 1];
	struct exec_range range = { is_trace ? second : first,
				    end == LOCATION_OUTSIDE ? LOCATION_NONE : end,
				    is_trace ? first : LOCATION_UNKNOWN, count, false };

	if (type == 'S') {
		vec_push(&counts->samples, (struct sample_count){ first, count });
		return;
	}
	if (type == 'F' || (type == 'T' && locations[0] == LOCATION_NONE))
		range.source = LOCATION_SAME_FUNCTION;
	if (type != 'B')
		vec_push(&counts->ranges, range);
	if (type == 'B' || (is_trace && locations[0] == first))
		vec_push(&counts->branches, (struct branch){ .from = first,
							     .to = second,
							     .count = count,
							     .mispredicts = mispredicts });
}

/* Counts of different events cannot be added, so the first event is taken. */
static void take_event(struct preaggregated_parser *parser)
{
	struct branch_counts *counts = &parser->ctx->counts;
	AUTO_FREE char *name = xstrndup(parser->lines.at, parser->lines.end - parser->lines.at);

	if (!counts->event)
		counts->event = xstrdup(name);
	parser->in_other_event = strcmp(name, counts->event) != 0;
}

static void leave_out_samples(struct preaggregated_parser *parser, uint64_t count)
{
	struct convert_ctx *ctx = parser->ctx;

	if (!parser->warned)
		convert_warn(ctx,
			     "%s: using the samples of %s and leaving out those of other events",
			     ctx->summary->path, ctx->counts.event);
	parser->warned = true;
	ctx->stats.classes[CLASS_FILTERED] += count;
}

static struct error *parse_record(struct preaggregated_parser *parser)
{
	struct branch_counts *counts = &parser->ctx->counts;
	struct line_reader *lines = &parser->lines, before = *lines;
	uint64_t locations[3] = { LOCATION_NONE }, count = 0, mispredicts = 0;
	const char *type;
	size_t length;

	if (!lines_word(lines, &type, &length) || length != 1 || !*type ||
	    !strchr("BFfrTRSE", *type))
		return lines_expected(&before, "one of B, F, f, r, T, R, S and E");
	if (*type == 'E') {
		take_event(parser);
		return NULL;
	}
	for (int i = 0; i < (*type == 'S' ? 1 : strchr("TR", *type) ? 3 : 2); i++)
		TRY(take_location(parser, &locations[i]));
	TRY(take_count(parser, &count));
	if (*type == 'B' || (strchr("TR", *type) && !lines_at_end(lines)))
		TRY(take_count(parser, &mispredicts));
	if (!lines_at_end(lines))
		return lines_expected(lines, "the end of the line");
	*(*type == 'S' ? &counts->plain_samples : &parser->has_branches) = true;
	if (counts->plain_samples && parser->has_branches)
		return lines_expected(&before, "either samples or branches, not both");
	if (*type == 'S' && parser->in_other_event)
		leave_out_samples(parser, count);
	else if (count)
		add_record(counts, *type, locations, count, mispredicts);
	return NULL;
}

struct error *collect_preaggregated(struct convert_ctx *ctx, const char *path)
{
	const struct image *image = &ctx->binary->image;
	CLEANUP(input_close) struct input input = { 0 };
	AUTO_FREE char *build_id = text_hex(image->build_id, image->build_id_size);
	struct kallsyms_slide given = { .slide = ctx->options->slide };
	struct preaggregated_parser parser = { .ctx = ctx, .build_id = build_id };

	if (ctx->options->kallsyms)
		TRY(slide_from_kallsyms(image, ctx->options->kallsyms, &given));
	ctx->summary->slide = given.slide;
	TRY(input_open_decompressed(&input, strcmp(path, "-") == 0 ? "/dev/stdin" : path,
				    FDATA_MAX_BYTES));
	parser.lines = lines_over(input.data, input.size, ctx->summary->path);
	while (lines_next(&parser.lines))
		TRY(parse_record(&parser));
	return NULL;
}
