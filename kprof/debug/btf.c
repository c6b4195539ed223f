// SPDX-License-Identifier: GPL-2.0-or-later
/* The format is in the kernel's Documentation/bpf/btf.rst. */
#include "kprof/debug/btf.h"

#include <linux/btf.h>

#include "lib/base/cursor.h"
#include "lib/elf/symtab.h"

/* Older headers lack these kinds. */
#define KIND_DECL_TAG 17
#define KIND_ENUM64 19

struct btf_file {
	const char *path;
	const char *names;
	VEC(uint8_t *) records; /* by type number, less one */
};

static struct error *damaged(const struct btf_file *btf)
{
	return error_remedy(error_failed("%s: is not BTF that kprof can read", btf->path),
			    "write it with `objcopy -O binary -j .BTF VMLINUX FILE`");
}

static struct btf_type head_of(const uint8_t *record)
{
	struct btf_type head;

	memcpy(&head, record, sizeof(head));
	return head;
}

/* The bytes that follow a type's head. */
static size_t tail_size(struct btf_type head)
{
	switch (BTF_INFO_KIND(head.info)) {
	case BTF_KIND_INT:
	case BTF_KIND_VAR:
	case KIND_DECL_TAG:
		return sizeof(uint32_t);
	case BTF_KIND_ARRAY:
		return sizeof(struct btf_array);
	case BTF_KIND_ENUM:
	case BTF_KIND_FUNC_PROTO:
		return sizeof(uint32_t[2]) * BTF_INFO_VLEN(head.info);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_DATASEC:
	case KIND_ENUM64:
		return sizeof(uint32_t[3]) * BTF_INFO_VLEN(head.info);
	default:
		return 0;
	}
}

static struct error *index_types(struct btf_file *btf, byte_vec *bytes)
{
	struct btf_header header = { 0 };

	if (bytes->len >= sizeof(header))
		memcpy(&header, bytes->at, sizeof(header));

	uint64_t types = (uint64_t)header.hdr_len + header.type_off;
	uint64_t names = (uint64_t)header.hdr_len + header.str_off;

	if (header.magic != BTF_MAGIC || !range_fits(types, header.type_len, bytes->len) ||
	    !range_fits(names, header.str_len, bytes->len) || !header.str_len ||
	    bytes->at[names + header.str_len - 1] || types + header.type_len > names)
		return damaged(btf);
	btf->names = (const char *)bytes->at + names;
	for (uint64_t at = types, end = types + header.type_len; at < end;) {
		if (end - at < sizeof(struct btf_type))
			return damaged(btf);

		struct btf_type head = head_of(bytes->at + at);

		vec_push(&btf->records, bytes->at + at);
		at += sizeof(head) + tail_size(head);
		if (at > end || BTF_INFO_KIND(head.info) > KIND_ENUM64 ||
		    head.name_off >= header.str_len)
			return damaged(btf);
	}
	return NULL;
}

static const char *name_of(const struct btf_file *btf, const uint8_t *record)
{
	return btf->names + head_of(record).name_off;
}

/* Both links keep the order of a section's variables, which tells those of one name apart. */
static struct error *place_section(const struct btf_file *btf, uint8_t *record,
				   const struct image *link)
{
	const struct section *section = image_section(link, name_of(btf, record));
	struct btf_type head = head_of(record);
	AUTO_VEC VEC(struct symbol_ref) symbols = { 0 };
	size_t next = 0;

	vec_for_each(symbol, &link->symbols)
		if (section && symbol->section == section - link->sections.at)
			vec_push(&symbols,
				 (struct symbol_ref){ .addr = symbol->addr, .symbol = symbol });
	vec_sort_by_key(&symbols);

	for (size_t i = 0; i < BTF_INFO_VLEN(head.info); i++) {
		uint8_t *stored = record + sizeof(head) + i * sizeof(struct btf_var_secinfo);
		struct btf_var_secinfo variable;

		memcpy(&variable, stored, sizeof(variable));
		if (variable.type - 1 >= btf->records.len)
			return damaged(btf);

		const char *name = name_of(btf, btf->records.at[variable.type - 1]);

		while (next < symbols.len && strcmp(symbols.at[next].symbol->name, name) != 0)
			next++;
		if (!section || next == symbols.len)
			return error_remedy(error_refused("%s: has no variable %s where %s has it",
							  link->path, name, btf->path),
					    "give a link of the same objects");

		uint32_t offset = symbols.at[next++].addr - section->addr;

		store_u32(stored + offsetof(struct btf_var_secinfo, offset), offset);
		store_u32(record + offsetof(struct btf_type, size),
			  head.size + (offset - variable.offset));
	}
	return NULL;
}

struct error *btf_place_variables(byte_vec *bytes, const char *path, const struct image *link)
{

	struct btf_file btf = { .path = path };
	struct error *error = index_types(&btf, bytes);

	vec_for_each(record, &btf.records)
		if (!error && BTF_INFO_KIND(head_of(*record).info) == BTF_KIND_DATASEC)
			error = place_section(&btf, *record, link);
	vec_free(&btf.records);
	return error;
}
