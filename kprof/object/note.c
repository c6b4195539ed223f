// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/note.h"

#include <jansson.h>
#include <sha2.h>

#include "lib/base/memstream.h"
#include "lib/base/text.h"
#include "lib/elf/notes.h"

#define NOTE_OWNER "kprof"
#define NOTE_TYPE 1
#define NOTE_SECTION ".note.kprof"
/* The placeholder of a tree with the patches of 0.1.0 has room for this many bytes of options. */
#define OPTIONS_MAX 200
#define NOTES_MAX_BYTES ((size_t)1 << 20)

void note_deinit(struct note *note)
{
	free(note->profile_sha256);
	free(note->meta_sha256);
	free(note->options);
	free(note->kprof_version);
	free(note->bolt_version);
	*note = (struct note){ 0 };
}

static struct elf_note find_in_image(const struct image *image)
{
	vec_for_each(section, &image->sections) {
		if (section->type != SHT_NOTE || !section->data)
			continue;

		struct cursor list = cursor_over(section->data, section->size);
		struct elf_note payload = elf_note_find(&list, NOTE_OWNER, NOTE_TYPE);

		if (payload.bytes)
			return payload;
	}
	return (struct elf_note){ 0 };
}

static bool is_loaded(const struct image *image, struct elf_note payload)
{
	vec_for_each(section, &image->sections)
		if (section->type == SHT_NOTE && payload.bytes >= section->data &&
		    payload.bytes <= section->data + section->size)
			return section->flags & SHF_ALLOC;
	return false;
}

static bool is_blank(struct elf_note payload)
{
	for (size_t i = 0; i < payload.size; i++)
		if (payload.bytes[i])
			return false;
	return true;
}

bool note_may_fill(const struct image *image, const uint8_t *byte)
{
	struct elf_note payload = find_in_image(image);

	return payload.bytes && byte >= payload.bytes && byte < payload.bytes + payload.size &&
	       is_blank(payload);
}

static char *optional_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? xstrdup(text) : NULL;
}

static struct error *decode(struct note *note, struct elf_note payload, bool loaded,
			    const char *path)
{
	if (!payload.bytes)
		return NULL;
	note->loaded = loaded;
	if (is_blank(payload)) {
		note->state = NOTE_BLANK;
		return NULL;
	}

	const char *text = (const char *)payload.bytes, *profile, *kprof, *bolt;
	json_t *object = json_loadb(text, strnlen(text, payload.size), 0, NULL);
	json_int_t functions;

	if (object &&
	    !json_unpack(object, "{ss ss ss sI}", "profile_sha256", &profile, "kprof", &kprof,
			 "bolt", &bolt, "functions", &functions) &&
	    functions >= 0) {
		note->state = NOTE_FILLED;
		note->profile_sha256 = xstrdup(profile);
		note->kprof_version = xstrdup(kprof);
		note->bolt_version = xstrdup(bolt);
		note->functions = functions;
		note->meta_sha256 = optional_text(object, "meta_sha256");
		note->options = optional_text(object, "options");
	}
	json_decref(object);
	if (note->state == NOTE_FILLED)
		return NULL;
	return error_remedy(error_failed("%s: the note of what kprof applied is damaged", path),
			    "take the file again from the kernel's build or package");
}

struct error *note_from_image(struct note *note, const struct image *image)
{
	struct elf_note payload = find_in_image(image);

	return decode(note, payload, is_loaded(image, payload), image->path);
}

struct error *note_from_list(struct note *note, char **build_id, const char *path)
{
	CLEANUP(input_close) struct input input = { 0 };

	TRY(input_open(&input, path, NOTES_MAX_BYTES));

	struct cursor list = cursor_over(input.data, input.size), again = list;
	struct elf_note payload = elf_note_find(&list, NOTE_OWNER, NOTE_TYPE);
	struct elf_note id = elf_note_find(&again, ELF_NOTE_GNU, NT_GNU_BUILD_ID);

	if (list.overrun || !input.size)
		return error_remedy(error_failed("%s: not a list of ELF notes", path),
				    "copy it with `cat " RUNNING_KERNEL_NOTES " >FILE`");
	*build_id = id.bytes ? text_hex(id.bytes, id.size) : NULL;
	return decode(note, payload, true, path);
}

/* Closes @stream, which wrote *@text, and gives the hash of that text. */
static char *hash_stream(FILE *stream, char **text, const size_t *size)
{
	char digest[SHA256_DIGEST_STRING_LENGTH];

	xclose_memstream(stream);
	SHA256Data((const uint8_t *)*text, *size, digest);
	free(*text);
	return xstrdup(digest);
}

/*
 * We hash the profile in the form that kprof writes, with "name/N" in place of "name/file/M". The
 * result equals sha256sum of a profile from kprof, and the line ends or compression of a copy do
 * not change the kernel.
 */
void note_set_profile(struct note *note, const struct profile *profile, const struct symtab *symtab)
{
	CLEANUP(bolt_names_deinit) struct bolt_names known;
	CLEANUP(texts_free) text_vec names = { 0 };
	struct fdata plain = profile->fdata;
	char *text;
	size_t size;

	bolt_names_init(&known, symtab);
	vec_for_each(name, &profile->fdata.names) {
		bool by_file = strchr(*name, '/') != strrchr(*name, '/');
		const struct symbol *function = by_file ? bolt_names_find(&known, *name) : NULL;

		vec_push(&names, function ? bolt_name(function) : xstrdup(*name));
	}
	plain.names.at = names.at;

	FILE *stream = xopen_memstream(&text, &size);

	fdata_print(&plain, stream);
	note->profile_sha256 = hash_stream(stream, &text, &size);
	if (profile->meta_state != META_PRESENT)
		return;
	stream = xopen_memstream(&text, &size);
	meta_print(&profile->meta, 0, stream);
	note->meta_sha256 = hash_stream(stream, &text, &size);
}

void note_set_options(struct note *note, const char *options)
{
	char digest[SHA256_DIGEST_STRING_LENGTH];

	note->options = text_printable(options);
	if (strlen(note->options) <= OPTIONS_MAX)
		return;
	free(note->options);
	note->options = xasprintf("SHA-256 %s",
				  SHA256Data((const uint8_t *)options, strlen(options), digest));
}

static void add_section(struct editor *editor, const char *text)
{
	const Elf64_Nhdr header = { sizeof(NOTE_OWNER), strlen(text) + 1, NOTE_TYPE };
	const char owner[8] = NOTE_OWNER, padding[4] = { 0 };
	AUTO_VEC byte_vec bytes = { 0 };

	vec_append(&bytes, &header, sizeof(header));
	vec_append(&bytes, owner, sizeof(owner));
	vec_append(&bytes, text, strlen(text));
	vec_append(&bytes, padding, 4 - bytes.len % 4);

	Elf64_Shdr *section = editor_add_section(editor, NOTE_SECTION, bytes.at, bytes.len);

	section->sh_type = SHT_NOTE;
	section->sh_addralign = 4;
	section->sh_flags = image_is_kernel_object(editor->image) ? SHF_ALLOC : 0;
}

struct error *note_store(struct note *note, struct editor *editor, const char *bolt_version,
			 size_t functions)
{
	const struct image *image = editor->image;
	struct elf_note placeholder = find_in_image(image);

	note->state = NOTE_FILLED;
	note->loaded = image_is_kernel_object(image) || is_loaded(image, placeholder);
	note->kprof_version = xstrdup(KPROF_VERSION);
	note->bolt_version = text_printable(bolt_version);
	note->functions = functions;

	json_t *object = json_pack("{ss ss? ss ss ss sI}", "profile_sha256", note->profile_sha256,
				   "meta_sha256", note->meta_sha256, "options", note->options,
				   "kprof", note->kprof_version, "bolt", note->bolt_version,
				   "functions", (json_int_t)functions);
	AUTO_FREE char *text = object ? json_dumps(object, JSON_COMPACT) : NULL;

	json_decref(object);
	if (!text)
		return error_failed("%s: out of memory for its note", image->path);
	if (!placeholder.bytes) {
		add_section(editor, text);
		return NULL;
	}
	if (!is_blank(placeholder) || strlen(text) >= placeholder.size)
		return error_remedy(
			error_refused(
				"%s: its kprof note is not blank, or is too small for %zu bytes",
				image->path, strlen(text) + 1),
			"link the kernel again, with the patches of this release of kprof");
	memcpy(editor->bytes.at + (placeholder.bytes - image->file.data), text, strlen(text) + 1);
	return NULL;
}
