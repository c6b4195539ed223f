// SPDX-License-Identifier: GPL-2.0-or-later
#include "orc/orc.h"

#include "lib/base/cursor.h"

struct array {
	uint64_t addr, size;
};

static struct array find_array(const struct image *image, const char *section_name,
			       const char *start_name, const char *stop_name)
{
	const struct section *section = image_section(image, section_name);
	uint64_t start = image_address(image, start_name), stop = image_address(image, stop_name);

	if (start && stop)
		return (struct array){ start, stop - start };
	return section ? (struct array){ section->addr, section->size } : (struct array){ 0 };
}

struct error *orc_read(struct orc_table *table, const struct image *image)
{
	struct array ips = find_array(image, ".orc_unwind_ip", "__start_orc_unwind_ip",
				      "__stop_orc_unwind_ip");
	struct array states =
		find_array(image, ".orc_unwind", "__start_orc_unwind", "__stop_orc_unwind");
	const uint8_t *ip = image_bytes(image, ips.addr, ips.size);
	const uint8_t *state = image_bytes(image, states.addr, states.size);
	size_t count = ips.size / ORC_IP_SIZE;

	*table = (struct orc_table){ .ip_addr = ips.addr, .state_addr = states.addr };
	if (!ips.size && !states.size)
		return NULL;
	if (!ip || !state || ips.size % ORC_IP_SIZE || states.size != count * ORC_STATE_SIZE)
		return error_refused("%s: the ORC arrays do not pair up: %" PRIu64
				     " bytes of addresses, %" PRIu64 " of states",
				     image->path, ips.size, states.size);
	vec_reserve(&table->entries, count);
	for (size_t i = 0; i < count; i++) {
		struct orc_entry *entry = &table->entries.at[i];

		entry->addr = ips.addr + i * ORC_IP_SIZE + load_s32(ip + i * ORC_IP_SIZE);
		entry->state = 0;
		memcpy(&entry->state, state + i * ORC_STATE_SIZE, ORC_STATE_SIZE);
	}
	table->entries.len = count;
	return NULL;
}

void orc_sort(orc_vec *entries)
{
	AUTO_VEC orc_vec others = { 0 };
	size_t terminators = 0;

	vec_for_each(entry, entries) {
		if (entry->state == ORC_TERMINATOR)
			entries->at[terminators++] = *entry;
		else
			vec_push(&others, *entry);
	}
	entries->len = terminators;
	vec_for_each(entry, &others)
		vec_push(entries, *entry);
	vec_sort_by_key(entries);
}

void orc_deinit(struct orc_table *table)
{
	vec_free(&table->entries);
}

size_t orc_first_unsorted(const orc_vec *entries)
{
	for (size_t i = 1; i < entries->len; i++)
		if (entries->at[i].addr < entries->at[i - 1].addr)
			return i;
	return 0;
}

uint64_t orc_state_at(const orc_vec *entries, uint64_t addr)
{
	const struct orc_entry *entry = vec_floor(entries, addr);

	return entry ? entry->state : 0;
}

void orc_append(orc_vec *entries, uint64_t addr, uint64_t state)
{
	if (entries->len && vec_last(entries)->addr == addr)
		entries->len--;
	if (!entries->len || vec_last(entries)->state != state)
		vec_push(entries, (struct orc_entry){ addr, state });
}

void orc_encode(const struct orc_table *table, const orc_vec *entries, uint8_t *ips,
		uint8_t *states)
{
	for (size_t i = 0; i < table->entries.len; i++) {
		const struct orc_entry *entry = &entries->at[MIN(i, entries->len - 1)];

		store_u32(ips + i * ORC_IP_SIZE,
			  (uint32_t)(entry->addr - (table->ip_addr + i * ORC_IP_SIZE)));
		memcpy(states + i * ORC_STATE_SIZE, &entry->state, ORC_STATE_SIZE);
	}
}
