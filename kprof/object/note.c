// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/note.h"

#include <jansson.h>
#include <sha2.h>

#include "lib/base/cursor.h"
#include "lib/base/text.h"

/* kbuild/reserve.S has the same name and type. */
#define NOTE_OWNER "kprof"
#define NOTE_TYPE 1
#define NOTE_SECTION ".note.kprof"
#define NOTES_MAX_BYTES ((size_t)1 << 20)

/* A note's descriptor. @bytes is NULL if there is no such note. */
struct payload {
	const uint8_t *bytes;
	size_t size;
	bool loaded;
};

void note_deinit(struct note *note)
{
	free(note->profile_sha256);
	free(note->kprof_version);
	free(note->bolt_version);
	*note = (struct note){ 0 };
}

static struct payload find_in_list(struct cursor *list, const char *owner, uint32_t type)
{
	while (cursor_left(list)) {
		uint64_t name_size = cursor_u32(list), size = cursor_u32(list);
		uint32_t its_type = cursor_u32(list);
		const uint8_t *name = cursor_take(list, (name_size + 3) / 4, 4);
		const uint8_t *bytes = cursor_take(list, (size + 3) / 4, 4);

		if (!list->overrun && its_type == type && name_size == strlen(owner) + 1 &&
		    !memcmp(name, owner, name_size))
			return (struct payload){ .bytes = bytes, .size = size };
	}
	return (struct payload){ 0 };
}

static struct payload find_in_image(const struct image *image)
{
	vec_for_each(section, &image->sections) {
		if (section->type != SHT_NOTE || !section->data)
			continue;

		struct cursor list = cursor_over(section->data, section->size);
		struct payload payload = find_in_list(&list, NOTE_OWNER, NOTE_TYPE);

		payload.loaded = section->flags & SHF_ALLOC;
		if (payload.bytes)
			return payload;
	}
	return (struct payload){ 0 };
}

static bool is_blank(struct payload payload)
{
	for (size_t i = 0; i < payload.size; i++)
		if (payload.bytes[i])
			return false;
	return true;
}

bool note_may_fill(const struct image *image, const uint8_t *byte)
{
	struct payload payload = find_in_image(image);

	return payload.bytes && byte >= payload.bytes && byte < payload.bytes + payload.size &&
	       is_blank(payload);
}

static struct error *decode(struct note *note, struct payload payload, const char *path)
{
	if (!payload.bytes)
		return NULL;
	note->loaded = payload.loaded;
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
	}
	json_decref(object);
	if (note->state == NOTE_FILLED)
		return NULL;
	return error_remedy(error_failed("%s: the note of what kprof applied is damaged", path),
			    "take the file again from the kernel's build or package");
}

struct error *note_from_image(struct note *note, const struct image *image)
{
	return decode(note, find_in_image(image), image->path);
}

struct error *note_from_list(struct note *note, char **build_id, const char *path)
{
	CLEANUP(input_close) struct input input = { 0 };

	TRY(input_open(&input, path, NOTES_MAX_BYTES));

	struct cursor list = cursor_over(input.data, input.size), again = list;
	struct payload payload = find_in_list(&list, NOTE_OWNER, NOTE_TYPE);
	struct payload id = find_in_list(&again, "GNU", NT_GNU_BUILD_ID);

	if (list.overrun || !input.size)
		return error_remedy(error_failed("%s: not a list of ELF notes", path),
				    "copy it with `cat " RUNNING_KERNEL_NOTES " >FILE`");
	*build_id = id.bytes ? text_hex(id.bytes, id.size) : NULL;
	payload.loaded = true;
	return decode(note, payload, path);
}

static ssize_t hash_more(void *context, const char *bytes, size_t size)
{
	SHA256Update(context, (const uint8_t *)bytes, size);
	return (ssize_t)size;
}

/*
 * The hash is that of the profile as kprof writes it, with "name/N" for "name/file/M". So it is
 * what sha256sum gives for kprof's own files, and how a copy was saved does not change the kernel.
 */
void note_set_profile(struct note *note, const struct fdata *fdata,
		      const struct functions *functions)
{
	CLEANUP(function_names_deinit) struct function_names known;
	CLEANUP(texts_free) text_vec names = { 0 };
	struct fdata plain = *fdata;
	uint8_t digest[SHA256_DIGEST_LENGTH];
	SHA2_CTX context;

	function_names_init(&known, functions);
	vec_for_each(name, &fdata->names) {
		bool by_file = strchr(*name, '/') != strrchr(*name, '/');
		const struct function *function = by_file ? function_named(&known, *name) : NULL;

		vec_push(&names, function ? function_name(function) : xstrdup(*name));
	}
	plain.names.at = names.at;
	SHA256Init(&context);

	FILE *stream = fopencookie(&context, "w", (cookie_io_functions_t){ .write = hash_more });

	if (!stream)
		return;
	fdata_print(&plain, stream);
	fclose(stream);
	SHA256Final(digest, &context);
	note->profile_sha256 = text_hex(digest, sizeof(digest));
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
}

struct error *note_store(struct note *note, struct editor *editor, const char *bolt_version,
			 size_t functions)
{
	const struct image *image = editor->image;
	struct payload room = find_in_image(image);

	note->state = NOTE_FILLED;
	note->loaded = room.loaded;
	note->kprof_version = xstrdup(KPROF_VERSION);
	note->bolt_version = text_printable(bolt_version);
	note->functions = functions;

	json_t *object = json_pack("{ss ss ss sI}", "profile_sha256", note->profile_sha256, "kprof",
				   note->kprof_version, "bolt", note->bolt_version, "functions",
				   (json_int_t)functions);
	AUTO_FREE char *text = object ? json_dumps(object, JSON_COMPACT) : NULL;

	json_decref(object);
	if (!text)
		return error_failed("%s: out of memory for its note", image->path);
	if (!room.bytes) {
		add_section(editor, text);
		return NULL;
	}
	if (!is_blank(room) || strlen(text) >= room.size)
		return error_remedy(
			error_refused(
				"%s: its kprof note is not blank, or has no room for %zu bytes",
				image->path, strlen(text) + 1),
			"link the kernel again, with the patches of this release of kprof");
	memcpy(editor->bytes.at + (room.bytes - image->file.data), text, strlen(text) + 1);
	return NULL;
}
