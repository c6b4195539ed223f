// SPDX-License-Identifier: GPL-2.0-or-later
/* Proves each changed function to be the same program as before. */
#include "kprof/safety/safety.h"
#include "kprof/verify/verifier.h"

static bool only_padding_differs(const struct change *change)
{
	return change->old.end == change->new.end &&
	       !memcmp(change->old.insns.at->bytes, change->new.insns.at->bytes,
		       change->old.end - change->addr);
}

static bool load(struct verifier *verifier, struct change *change)
{
	const struct symbol *old = function_at(&verifier->before->symtab, change->addr);
	const struct symbol *new = vec_find(&verifier->after->symtab.functions, change->addr);
	enum skip_reason origin = origin_skip_reason(&verifier->safety, old);

	func_load(&change->old, verifier->before, old);
	if (new) {
		func_load(&change->new, verifier->after, new);
		split_attach(verifier, change);
	}
	if (origin)
		findings_error(verifier->findings, "code.protected", change->addr,
			       "changed, but must stay byte for byte: %s",
			       skip_reason_text(origin));
	else if (!new || change->new.end > change->capacity_end)
		findings_error(verifier->findings, "code.room", change->addr,
			       "the function is gone or runs past the end of its padding");
	else if (!change->old.decoded || !change->new.decoded)
		findings_error(verifier->findings, "code.undecodable", change->addr,
			       "changed, and the %s code does not decode",
			       change->old.decoded ? "new" : "old");
	else if (has_emulate_prefix(&change->old))
		findings_error(verifier->findings, "code.protected", change->addr,
			       "changed, though it holds a signature for the hypervisor");
	else if (only_padding_differs(change))
		findings_error(verifier->findings, "file.stray-change", change->old.end,
			       "the padding changed after a function that did not");
	else
		return true;
	return false;
}

static void check_leftovers(struct verifier *verifier, const struct change *change)
{
	for (size_t i = 0; i < change->old.insns.len; i++) {
		const struct insn *insn = &change->old.insns.at[i];

		if (change->walk.new_of[i] == UNPAIRED && insn->kind != INSN_INT3 &&
		    insn->kind != INSN_NOP && !is_internal_jump(&change->old, insn)) {
			findings_error(
				verifier->findings, "code.unreached", insn->addr,
				"no path from the entry leads to this old instruction, so it cannot be traced");
			break;
		}
	}
	for (size_t i = 0; i < change->new.insns.len; i++) {
		const struct insn *insn = &change->new.insns.at[i];

		if (change->walk.old_of[i] == UNPAIRED && !change->walk.new_joins[i] &&
		    insn->kind != INSN_INT3 && insn->kind != INSN_NOP) {
			findings_error(verifier->findings, "code.invented", insn->addr,
				       "this new instruction is not in the original");
			break;
		}
	}
}

/* Old code that runs off its end on purpose needs to find the same thing there. */
static void check_end(struct verifier *verifier, const struct change *change)
{
	const struct insn *last = vec_last(&change->old.insns);

	if (change_partner(change, last) && func_continues(&change->old, last) &&
	    last->kind != INSN_CALL && last->kind != INSN_UD && last->kind != INSN_INT3)
		findings_error(verifier->findings, "code.differs", last->addr,
			       "the original runs on into the code after it");
	if (padding_end(verifier->after, change->new.end, change->capacity_end) !=
	    change->capacity_end)
		findings_error(verifier->findings, "code.padding", change->new.end,
			       "the padding after the function holds more than NOPs and int3");
}

/* An address of the function's own code means something else once that code has moved. */
static void check_self_references(struct verifier *verifier, const struct change *change)
{
	vec_for_each(insn, &change->old.insns) {
		bool follows = func_jump_target(&change->old, insn) || insn_takes_own_address(insn);

		if (insn->target > change->addr && insn->target < change->capacity_end &&
		    !(follows && insn->target < change->old.end))
			findings_error(
				verifier->findings, "code.referenced", insn->addr,
				"calls or takes an address within its own function, which has changed");
	}
	vec_for_range(ref, &verifier->before->symtab.by_addr, change->addr + 1,
		      change->capacity_end)
		findings_error(verifier->findings, "code.referenced", ref->addr,
			       "symbol %s lies within a function that has changed",
			       ref->symbol->name);
}

/* Whether the old bytes of @window are still together, with the same lengths and conditions. */
static bool window_is_whole(const struct change *change, struct range window)
{
	uint64_t from = window.addr;
	const struct insn *first = vec_find(&change->old.insns, from);
	const struct insn *moved = change_partner(change, first);

	vec_for_range(old, &change->old.insns, from, window.end) {
		const struct insn *new = change_partner(change, old);

		if (!moved || !new || new->addr - moved->addr != old->addr - from ||
		    new->len != old->len || new->condition != old->condition)
			return false;
	}
	return moved;
}

static void check_windows(struct verifier *verifier, const struct change *change)
{
	enum skip_reason obstacle = patching_skip_reason(&change->old);

	if (obstacle)
		findings_error(verifier->findings, "code.pinned", change->addr,
			       "changed, but must stay as it is: %s", skip_reason_text(obstacle));
	vec_for_each(span, &change->old.windows)
		if (!window_is_whole(change, *span))
			findings_error(
				verifier->findings, "code.alternative", span->addr,
				"the site of an alternative is no longer one run of the same bytes");
	vec_for_range(site, &verifier->before->sites, change->addr, change->capacity_end) {
		const struct table *table = site_table(verifier->before, site);

		if (!table->type->follows_code &&
		    !(table->type->names_symbols && site->addr == change->addr))
			findings_error(verifier->findings, "code.pinned", site->addr,
				       "changed, though table %s points here and cannot follow",
				       table->name);
		if (table->id == TABLE_CFI_TRAPS &&
		    !window_is_whole(change, kcfi_window(&change->old, site->addr)))
			findings_error(
				verifier->findings, "code.kcfi-window", site->addr,
				"the kCFI check and its call are no longer one run of the same bytes");
	}
}

/* Where a static key or an exception of other code leads now, or 0 if @site is no such target. */
static uint64_t foreign_target(const struct verifier *verifier, const struct change *change,
			       const struct site *site)
{
	const struct table *table = site_table(verifier->before, site);
	uint64_t origin = table_get(table, site->index, FIELD_SITE);

	if (site->field != FIELD_TARGET || change_at(verifier, origin) ||
	    site->addr == change->addr)
		return 0;

	const struct site *now = object_site(verifier->after, table->id, origin);

	return now ? table_get(site_table(verifier->after, now), now->index, FIELD_TARGET) : 0;
}

static void find_ways_in(const struct verifier *verifier, const struct change *change,
			 way_vec *ways)
{
	vec_for_range(inroad, &verifier->safety.side_entries, change->addr, change->capacity_end)
		vec_push(ways, (struct way_in){ inroad->addr, field_jump_target(verifier->after,
										inroad->field) });
	vec_for_range(site, &verifier->before->sites, change->addr, change->capacity_end)
		if (foreign_target(verifier, change, site))
			vec_push(ways, (struct way_in){ site->addr,
							foreign_target(verifier, change, site) });
}

static void check_ways_in(struct verifier *verifier, const struct change *change,
			  const way_vec *ways)
{
	vec_for_each(way, ways) {
		if (!func_is_internal(&change->old, way->old))
			findings_error(
				verifier->findings, "code.referenced", way->old,
				"other code leads into the padding of a function that has changed");
		if (range_holds(cold_of(&change->new), way->new))
			findings_error(verifier->findings, "code.split", way->old,
				       "other code enters here, so it must not be in a cold part");
	}
}

static void check_other_inroads(struct verifier *verifier)
{
	vec_for_each(inroad, &verifier->safety.side_entries)
		if (!change_at(verifier, inroad->addr) &&
		    field_jump_target(verifier->after, inroad->field) != inroad->addr)
			findings_error(verifier->findings, "file.stray-change", inroad->field,
				       "this jump changed, though the code that it led to did not");
}

static void prove(struct verifier *verifier, struct change *change)
{
	struct lockstep *walk = &change->walk;
	AUTO_VEC way_vec ways = { 0 };

	find_ways_in(verifier, change, &ways);
	walk->safety = &verifier->safety;
	if (!lockstep_walk(walk, &change->old, &change->new, &ways)) {
		findings_error(verifier->findings, "code.differs", walk->old_addr,
			       "%s (compared with the new code at +0x%" PRIx64 ")", walk->problem,
			       walk->new_addr - change->addr);
		return;
	}
	/* Indirect branches need the endbr64 there, and BPF trampolines skip a fixed prologue. */
	if (walk->new_of[0] != UNPAIRED && walk->new_of[0] != 0)
		findings_error(verifier->findings, "code.differs", change->addr,
			       "the first instruction is no longer first");
	change->proven = true;
	verifier->result->instructions += change->new.insns.len;
	split_check(verifier, change);
	check_ways_in(verifier, change, &ways);
	check_leftovers(verifier, change);
	check_end(verifier, change);
	check_self_references(verifier, change);
	check_windows(verifier, change);
}

void verify_functions(struct verifier *verifier)
{
	AUTO_VEC capacity_vec rooms = { 0 };

	vec_for_each(change, &verifier->changes) {
		if (!load(verifier, change))
			continue;
		prove(verifier, change);
		vec_push(&rooms, (struct capacity){ change->addr, change->capacity_end, 0 });
	}
	split_check_owners(verifier);
	check_other_inroads(verifier);
	references_find(&verifier->safety, &rooms);
	vec_for_each(room, &rooms) {
		if (!room->referrer)
			continue;

		AUTO_FREE char *place = symtab_describe(&verifier->before->symtab, room->referrer);

		findings_error(verifier->findings, "code.referenced", room->addr,
			       "changed, though %s points into it and no known table claims that",
			       place);
	}
}
