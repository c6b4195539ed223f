// SPDX-License-Identifier: GPL-2.0-or-later
/* What the running kernel says about itself. */
#include <asm/bootparam.h>
#include <elf.h>
#include <glob.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "kprof/vm/guest/guest.h"
#include "lib/base/cursor.h"
#include "lib/base/text.h"

/* The build-id in a file of ELF notes, or "-". */
static char *read_build_id(const char *path)
{
	size_t size = 0;
	AUTO_FREE char *bytes = read_file(path, &size);
	struct cursor notes = cursor_over(bytes, size);

	while (cursor_left(&notes)) {
		uint64_t name_size = cursor_u32(&notes), id_size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const uint8_t *name = cursor_take(&notes, (name_size + 3) / 4, 4);
		const uint8_t *id = cursor_take(&notes, (id_size + 3) / 4, 4);

		if (name && id && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0)
			return text_hex(id, id_size);
	}
	return xstrdup("-");
}

/* Reads kallsyms from its current position up to @name. Returns its address, or 0. */
static uint64_t find_symbol(FILE *kallsyms, const char *name)
{
	AUTO_FREE char *ending = xasprintf(" %s\n", name);
	char line[1024];

	while (kallsyms && fgets(line, sizeof(line), kallsyms))
		if (ends_with(line, ending))
			return strtoull(line, NULL, 16);
	return 0;
}

/* choose_random_location() in arch/x86/boot/compressed/kaslr.c sets the flag, unless nokaslr. */
static bool decompressor_refused_kaslr(void)
{
	size_t size = 0;
	AUTO_FREE char *params = read_file("/sys/kernel/boot_params/data", &size);
	size_t flags = offsetof(struct boot_params, hdr.loadflags);

	return size > flags && !(params[flags] & KASLR_FLAG);
}

void report_kernel(bool with_size)
{
	AUTO_FREE char *build_id = read_build_id("/sys/kernel/notes");
	FILE *kallsyms = fopen("/proc/kallsyms", "re");
	uint64_t start = find_symbol(kallsyms, "_text");
	uint64_t end = with_size ? find_symbol(kallsyms, "_etext") : 0;
	struct utsname names;

	if (kallsyms)
		fclose(kallsyms);
	if (uname(&names) == 0)
		report("release %s", names.release);
	report("kernel %" PRIx64 " %" PRIx64 " %s", start, end ? end - start : 0, build_id);
	report("cpus %x", get_nprocs());
	if (decompressor_refused_kaslr())
		report("kaslr-refused");
}

uint64_t kernel_text(void)
{
	FILE *kallsyms = fopen("/proc/kallsyms", "re");
	uint64_t start = find_symbol(kallsyms, "_text");

	if (kallsyms)
		fclose(kallsyms);
	return start;
}

/* m_show() in kernel/module/procfs.c prints: name, size, users, dependents, state, address. */
void report_modules(void)
{
	AUTO_FREE char *text = read_file("/proc/modules", NULL);

	report("modules");
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " ");
		const char *address = line ? strstr(line, " 0x") : NULL;

		if (!address)
			continue;

		AUTO_FREE char *notes = xasprintf("/sys/module/%s/notes/.note.gnu.build-id", name);
		AUTO_FREE char *build_id = read_build_id(notes);

		report("module %llx %llx %s %s", strtoull(address, NULL, 16),
		       strtoull(line, NULL, 10), build_id, name);
	}
}

void report_mitigations(void)
{
	glob_t files;

	if (glob("/sys/devices/system/cpu/vulnerabilities/*", 0, NULL, &files) != 0)
		return;
	for (size_t i = 0; i < files.gl_pathc; i++) {
		AUTO_FREE char *text = read_file(files.gl_pathv[i], NULL);

		if (text)
			report("mitigation %s %.*s", basename(files.gl_pathv[i]),
			       (int)strcspn(text, "\n"), text);
	}
	globfree(&files);
}

void report_taint(void)
{
	AUTO_FREE char *text = read_file("/proc/sys/kernel/tainted", NULL);

	if (text)
		report("tainted %llx", strtoull(text, NULL, 10));
}
