// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/probes.h"

#include "kprof/object/func.h"
#include "kprof/object/kernel.h"
#include "kprof/vm/protocol.h"

/* An optimised probe is a jump of this size. */
#define JUMP_SIZE 5
/*
 * A probe at a function's entry is slow to arm: arm_kprobe_ftrace() in kernel/kprobes.c makes
 * ftrace visit all of its sites.
 */
#define MAX_ENTRY_PROBES 16
#define MAX_BODY_PROBES 1000
#define MAX_JOINED_FUNCTIONS 200

struct probe_planner {
	const struct object *kernel;
	uint64_t text;
	byte_vec *list;
};

static void add_probe(const struct probe_planner *planner, enum probe_role role, uint64_t addr)
{
	AUTO_FREE char *entry = xasprintf("%c%" PRIx64, role, addr - planner->text);

	vec_append(planner->list, entry, strlen(entry) + 1);
}

/*
 * can_optimize() in arch/x86/kernel/kprobes/opt.c looks only within the probe's own symbol for
 * jumps into the bytes that an optimised probe would overwrite. So for each jump from one part of a
 * split function into the other, probe every instruction where such a probe would cover the target.
 */
static void probe_targets(const struct probe_planner *planner, const struct func *func,
			  struct range from, struct range to)
{
	AUTO_FREE bool *probed = xcalloc(func->insns.len, sizeof(*probed));

	vec_for_range(jump, &func->insns, from.addr, from.end) {
		uint64_t target = func_jump_target(func, jump);
		bool exposed = false;

		if (target == to.addr || !range_holds(to, target))
			continue;
		vec_for_range(insn, &func->insns, MAX(to.addr, target - (JUMP_SIZE - 1)), target) {
			if (insn->kind == INSN_INT3)
				continue;
			if (!probed[insn - func->insns.at])
				add_probe(planner, PROBE_BEFORE_TARGET, insn->addr);
			probed[insn - func->insns.at] = exposed = true;
		}
		if (exposed && jump->kind == INSN_JUMP)
			add_probe(planner, PROBE_JOIN, jump->addr);
	}
}

static void probe_joins(const struct probe_planner *planner, const struct moved_func *moved)
{
	const struct symbol hot = { .addr = moved->hot.addr, .size = range_size(moved->hot) };
	CLEANUP(func_deinit) struct func func = { 0 };

	if (!moved->cold.addr)
		return;
	func_load(&func, planner->kernel, &hot);
	func_add_range(&func, moved->cold);
	probe_targets(planner, &func, moved->cold, moved->hot);
	probe_targets(planner, &func, moved->hot, moved->cold);
}

/* Probes the first instruction that moved. It is on the hottest path, so the workload reaches it.
 */
static void probe_body(const struct probe_planner *planner, const struct moved_func *function)
{
	vec_for_each(move, &function->moves) {
		if (move->kind == MOVE_COPY &&
		    move->new_addr - function->hot.addr != move->old_addr - function->addr) {
			add_probe(planner, PROBE_PLAIN, move->new_addr);
			return;
		}
	}
}

/* This holds for @wanted evenly spread values of @index below @count. */
static bool is_chosen(size_t index, size_t count, size_t wanted)
{
	return index * wanted % count < wanted;
}

static void choose_probes(const struct probe_planner *planner, const struct addr_map *map)
{
	size_t index = 0, count = map->function_count;

	vec_for_each(function, &map->funcs) {
		if (function->is_prefix)
			continue;
		if (is_chosen(index, count, MAX_ENTRY_PROBES))
			add_probe(planner, PROBE_PLAIN, function->hot.addr);
		if (is_chosen(index, count, MAX_BODY_PROBES))
			probe_body(planner, function);
		if (is_chosen(index++, count, MAX_JOINED_FUNCTIONS))
			probe_joins(planner, function);
	}
}

struct error *probe_plan_init(struct probe_plan *plan, const char *vmlinux)
{
	CLEANUP(object_close) struct object kernel = { 0 };

	*plan = (struct probe_plan){ .path = vmlinux };
	TRY(kernel_open(&kernel, vmlinux));

	struct probe_planner planner = { &kernel, image_address(&kernel.image, "_text"),
					 &plan->list };

	TRY(addr_map_read(&kernel.map, &kernel.image));
	if (!kernel.map.funcs.len)
		return error_remedy(
			error_failed("%s: has no code map", vmlinux),
			"give the vmlinux that `kprof optimize` wrote, or no --vmlinux");
	if (kernel.image.build_id)
		vec_append(&plan->build_id, kernel.image.build_id, kernel.image.build_id_size);
	choose_probes(&planner, &kernel.map);
	return NULL;
}

void probe_plan_deinit(struct probe_plan *plan)
{
	vec_free(&plan->build_id);
	vec_free(&plan->list);
}
