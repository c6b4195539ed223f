// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * make-recording OUTPUT < SCRIPT: writes a perf recording in any of its forms. It shares no
 * layout code with kprof's reader, and the tests have perf read its output too.
 *
 * First, in any order:
 *   pipe | threads | killed		the container; killed leaves the header unfinished
 *   compress 81|83			the record type for compressed data
 *   copy-stream FILE			also write the compressed data as a .zst file
 *   attr-size N
 *   event NAME [KEY=N...]		keys: type config fields branches read ids
 *   arch TEXT | release TEXT
 *   build-id NAME HEX [padded|damaged]	an entry of the table
 * Then the records:
 *   pid N | time N | use EVENT | thread N | guest N	settings for those that follow
 *   kernel SYMBOL ADDRESS [BUILD-ID]
 *   module NAME ADDRESS SIZE | bpf NAME ADDRESS SIZE
 *   mmap NAME ADDRESS SIZE OFFSET [BUILD-ID]
 *   fork PARENT | exec | round | lost N | record TYPE SIZE | bytes HEX
 *   [times N] sample IP [FROM/TO[/FLAGS]...]	the oldest branch first
 *   repeat-from RECORDING TIMES SLIDE		its samples, with the slide taken out
 */
#include <err.h>

#include "tests/tools/recording/maker.h"

static const char *word(bool needed)
{
	const char *text = strtok(NULL, " \t\n");

	if (!text && needed)
		errx(2, "a line of the script is too short");
	return text;
}

static uint64_t number(void)
{
	return strtoull(word(true), NULL, 0);
}

static void do_event(struct maker *maker)
{
	struct made_event *event = add_event(maker, word(true));
	const char *const keys[] = { "type=", "config=", "fields=", "branches=", "read=", "ids=" };
	uint64_t *values[] = { &event->type,	 &event->config, &event->fields,
			       &event->branches, &event->read,	 &event->ids };

	for (const char *text; (text = word(false));)
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
			if (starts_with(text, keys[i]))
				*values[i] = strtoull(text + strlen(keys[i]), NULL, 0);
}

static void do_sample(struct maker *maker, uint64_t times)
{
	AUTO_VEC VEC(struct branch_entry) entries = { 0 };
	uint64_t ip = number();

	for (const char *text; (text = word(false));) {
		struct branch_entry entry = { .flags = 2 };
		char *end;

		entry.from = strtoull(text, &end, 0);
		entry.to = strtoull(end + 1, &end, 0);
		if (*end)
			entry.flags = strtoull(end + 1, NULL, 0);
		vec_push(&entries, entry);
		memmove(entries.at + 1, entries.at, (entries.len - 1) * sizeof(entry));
		entries.at[0] = entry;
	}
	while (times--)
		emit_sample(maker, ip, entries.at, entries.len);
}

struct repeater {
	struct maker *maker;
	uint64_t slide;
};

/* Modules stay where they were: they lie above the kernel's GiB. */
static uint64_t unslid(const struct repeater *repeater, uint64_t addr)
{
	return addr - 0xffffffff80000000 < 1 << 30 ? addr - repeater->slide : addr;
}

static void repeat_sample(void *context, unsigned int worker, const struct sample *sample)
{
	const struct repeater *repeater = context;
	AUTO_FREE struct branch_entry *entries = xcalloc(sample->branch_count, sizeof(*entries));

	(void)worker;
	for (size_t i = 0; i < sample->branch_count; i++) {
		entries[i] = sample_branch(sample, i);
		entries[i].from = unslid(repeater, entries[i].from);
		entries[i].to = unslid(repeater, entries[i].to);
	}
	emit_sample(repeater->maker, unslid(repeater, sample->ip), entries, sample->branch_count);
}

static void do_repeat(struct maker *maker)
{
	const char *path = word(true);
	uint64_t times = number();
	struct repeater repeater = { maker, number() };
	struct scan_options options = {
		.jobs = 1, .max_samples = UINT64_MAX, .visit = repeat_sample, .context = &repeater
	};

	while (times--) {
		CLEANUP(recording_close) struct recording recording = { 0 };
		struct error *error = recording_open(&recording, path);

		error = error ? error : recording_scan(&recording, &options);
		if (error)
			errx(2, "%s", error->message);
	}
}

static void do_mapping(struct maker *maker, const char *kind)
{
	bool is_kernel = strcmp(kind, "kernel") == 0, is_user = strcmp(kind, "mmap") == 0;
	AUTO_FREE char *name = xasprintf("%s%s", is_kernel ? "[kernel.kallsyms]" : "", word(true));
	AUTO_VEC byte_vec body = { 0 };
	uint64_t start = number();

	put64(&body, is_user ? maker->pid * 0x100000001 : UINT32_MAX);
	put64(&body, start);
	put64(&body, is_kernel ? 1 << 25 : number());
	put64(&body, is_user ? number() : is_kernel ? start : 0);

	const char *id = word(false);

	if (id || is_user) {
		put(&body, id ? strlen(id) / 2 : 0, 4);
		put_hex(&body, id ? id : "", 20);
		put64(&body, 5 | 2ULL << 32); /* readable and executable; private */
	}
	put_text(&body, name);
	emit(maker, id || is_user ? PERF_RECORD_MMAP2 : PERF_RECORD_MMAP,
	     (is_user ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL) | (id ? 1 << 14 : 0),
	     &body);
}

static void do_build_id(struct maker *maker)
{
	const char *name = word(true), *id = word(true), *form = word(false);
	AUTO_VEC byte_vec body = { 0 };
	int mode = *name == '[' ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

	put(&body, UINT32_MAX, 4);
	put_hex(&body, id, 20);
	put(&body, form ? 0 : strlen(id) / 2, 4);
	put_text(&body, name);
	put_record(&maker->features[2], 0, mode | (form ? 0 : 1 << 15), &body);
	if (form && strcmp(form, "damaged") == 0)
		maker->features[2].at[maker->features[2].len - body.len - 1] = 0x7f;
}

#define IS(text) (strcmp(command, text) == 0)

static bool do_setting(struct maker *maker, const char *command)
{
	const char *const names[] = { "compress", "attr-size", "pid", "time", "use", "guest" };
	uint64_t *values[] = { &maker->compress, &maker->attr_size, &maker->pid,
			       &maker->time,	 &maker->use,	    &maker->guest };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (IS(names[i])) {
			*values[i] = number();
			return true;
		}
	}
	if (IS("pipe") || IS("threads") || IS("killed"))
		*(IS("pipe")	? &maker->pipe :
		  IS("threads") ? &maker->threads :
				  &maker->killed) = true;
	else if (IS("copy-stream"))
		maker->stream_copy = fopen(word(true), "w");
	else if (IS("event"))
		do_event(maker);
	else if (IS("arch") || IS("release"))
		put_sized_text(&maker->features[IS("arch") ? 6 : 4], word(true));
	else if (IS("build-id"))
		do_build_id(maker);
	else
		return false;
	return true;
}

static void do_small_record(struct maker *maker, const char *command)
{
	AUTO_VEC byte_vec body = { 0 };

	if (IS("bpf")) {
		const char *name = word(true);

		put64(&body, number());
		put64(&body, number() | (uint64_t)PERF_RECORD_KSYMBOL_TYPE_BPF << 32);
		put_text(&body, name);
		emit(maker, PERF_RECORD_KSYMBOL, 0, &body);
	} else if (IS("fork")) {
		uint64_t pids = maker->pid | number() << 32;

		vec_append(&body, ((uint64_t[]){ pids, pids, maker->time }), 24);
		emit(maker, PERF_RECORD_FORK, 0, &body);
	} else if (IS("exec")) {
		put64(&body, maker->pid * 0x100000001);
		put_text(&body, "program");
		emit(maker, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &body);
	} else if (IS("lost")) {
		put64(&body, number());
		emit(maker, PERF_RECORD_LOST_SAMPLES, 0, &body);
	} else if (IS("record")) {
		uint32_t type = number();

		put(&body, 0, number() - 8);
		put_record(&maker->batch, type, 0, &body);
	} else if (IS("bytes")) {
		put_hex(&maker->batch, word(true), 0);
	} else {
		errx(2, "unknown command '%s'", command);
	}
}

static void do_record(struct maker *maker, const char *command)
{
	begin_records(maker);
	if (IS("sample") || IS("times")) {
		uint64_t times = IS("times") ? number() : 1;

		if (IS("times"))
			word(true);
		do_sample(maker, times);
	} else if (IS("kernel") || IS("module") || IS("mmap")) {
		do_mapping(maker, command);
	} else if (IS("repeat-from")) {
		do_repeat(maker);
	} else if (IS("round")) {
		end_round(maker);
	} else if (IS("thread")) {
		begin_thread(maker, number());
	} else {
		do_small_record(maker, command);
	}
}

int main(int argc, char **argv)
{
	static struct maker maker = { .attr_size = 128, .pid = 77, .time = 1000000000 };
	AUTO_FREE char *line = NULL;

	if (argc != 2)
		errx(2, "usage: make-recording OUTPUT < SCRIPT");
	maker.path = argv[1];
	for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
		const char *command = strtok(line, " \t\n");

		if (command && !do_setting(&maker, command))
			do_record(&maker, command);
	}
	return finish_recording(&maker) != 0;
}
