// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/probes.h"

#include "kprof/object/addr_map.h"
#include "kprof/object/object.h"
#include "kprof/vm/protocol.h"

/* An optimised probe is a jump of this size. */
#define JUMP_SIZE 5
/* A probe at an entry goes through ftrace, which visits all of its sites for each. */
#define MOST_ENTRIES 16
#define MOST_MIDDLES 1000

struct planner {
	const struct kernel *kernel;
	uint64_t text;
	byte_vec *list;
};

/* A function's hot or cold part. */
struct part {
	uint64_t addr, size;
	insn_vec insns;
};

static void add_probe(const struct planner *planner, enum probe_role role, uint64_t addr)
{
	AUTO_FREE char *entry = xasprintf("%c%" PRIx64, role, addr - planner->text);

	vec_append(planner->list, entry, strlen(entry) + 1);
}

static void part_init(struct part *part, const struct kernel *kernel, uint64_t addr, uint64_t size)
{
	const uint8_t *bytes = image_bytes(&kernel->image, addr, size);

	*part = (struct part){ .addr = addr, .size = size };
	if (bytes)
		insns_decode(bytes, size, addr, &part->insns);
}

static void part_deinit(struct part *part)
{
	vec_free(&part->insns);
}

static uint64_t jump_target(const struct kernel *kernel, const struct insn *insn)
{
	const struct site *key = kernel_site(kernel, TABLE_STATIC_KEYS, insn->addr);

	if (key)
		return table_get(site_table(kernel, key), key->index, FIELD_TARGET);
	return insn_is_direct_branch(insn) ? insn->target : 0;
}

/*
 * The kernel looks for jumps into an optimised probe only within the probe's own symbol. So each
 * instruction that starts less than a jump before a target in the other part gets a probe.
 */
static void guard_joins(const struct planner *planner, const struct part *from,
			const struct part *to)
{
	AUTO_FREE bool *guarded = xcalloc(to->insns.len + 1, sizeof(*guarded));

	vec_for_each(jump, &from->insns) {
		uint64_t target = jump_target(planner->kernel, jump);
		bool exposed = false;

		if (target <= to->addr || target >= to->addr + to->size)
			continue;
		vec_for_range(insn, &to->insns, target - (JUMP_SIZE - 1), target) {
			if (insn->kind == INSN_INT3)
				continue;
			if (!guarded[insn - to->insns.at])
				add_probe(planner, PROBE_GUARD, insn->addr);
			guarded[insn - to->insns.at] = exposed = true;
		}
		if (exposed && jump->kind == INSN_JUMP)
			add_probe(planner, PROBE_JOIN, jump->addr);
	}
}

static void probe_joins(const struct planner *planner, const struct moved_function *function)
{
	CLEANUP(part_deinit) struct part hot = { 0 };
	CLEANUP(part_deinit) struct part cold = { 0 };

	if (!function->cold_size)
		return;
	part_init(&hot, planner->kernel, function->addr, function->new_size);
	part_init(&cold, planner->kernel, function->addr + function->cold_offset,
		  function->cold_size);
	guard_joins(planner, &cold, &hot);
	guard_joins(planner, &hot, &cold);
}

/* The first instruction that is not where it was. The hottest path comes first, so it runs. */
static void probe_middle(const struct planner *planner, const struct moved_function *function)
{
	vec_for_each(move, &function->moves) {
		if (move->kind == MOVE_COPY && move->new_offset != move->old_offset) {
			add_probe(planner, PROBE_PLAIN, function->addr + move->new_offset);
			return;
		}
	}
}

static void choose(const struct planner *planner, const struct code_map *map)
{
	size_t count = map->functions.len;

	for (size_t i = 0; i < count; i++) {
		const struct moved_function *function = &map->functions.at[i];

		/* Each of these holds for that many values of @i, evenly spread. */
		if (i * MOST_ENTRIES % count < MOST_ENTRIES)
			add_probe(planner, PROBE_PLAIN, function->addr);
		if (i * MOST_MIDDLES % count < MOST_MIDDLES)
			probe_middle(planner, function);
		probe_joins(planner, function);
	}
}

struct error *probe_plan_init(struct probe_plan *plan, const char *vmlinux)
{
	CLEANUP(kernel_close) struct kernel kernel = { 0 };
	CLEANUP(code_map_deinit) struct code_map map = { 0 };

	*plan = (struct probe_plan){ .path = vmlinux };
	TRY(kernel_open(&kernel, vmlinux));

	const struct section *section = image_section(&kernel.image, CODE_MAP_SECTION);
	struct planner planner = { &kernel, image_address(&kernel.image, "_text"), &plan->list };

	if (!section || !section->data)
		return error_remedy(
			error_failed("%s: has no code map", vmlinux),
			"give the vmlinux that `kprof optimize` wrote, or no --vmlinux");
	TRY(error_prefix(code_map_decode(&map, section->data, section->size), "%s", vmlinux));
	if (kernel.image.build_id)
		vec_append(&plan->build_id, kernel.image.build_id, kernel.image.build_id_size);
	choose(&planner, &map);
	return NULL;
}

void probe_plan_deinit(struct probe_plan *plan)
{
	vec_free(&plan->build_id);
	vec_free(&plan->list);
}
