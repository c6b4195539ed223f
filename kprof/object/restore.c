// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/restore.h"

#include "arch/x86/insn.h"
#include "lib/base/cursor.h"

struct restorer {
	struct restoration *result;
	const struct image *image;
	insn_vec insns;
};

const struct piece *restoration_piece(const struct restoration *restoration, uint64_t addr)
{
	const struct piece *piece = vec_floor(&restoration->pieces, addr);

	return piece && addr < piece_end(piece) ? piece : NULL;
}

uint64_t restoration_address(const struct restoration *restoration, uint64_t addr)
{
	const struct piece *piece = restoration_piece(restoration, addr);

	if (!piece)
		return addr;

	uint64_t within = addr - piece->addr;

	return piece_old_addr(piece) + (within < piece->move->old_length ? within : 0);
}

const struct restored *restoration_function(const struct restoration *restoration, uint64_t addr)
{
	const struct restored *function = vec_floor(&restoration->functions, addr);

	return function && addr - function->addr < function->map->old_size ? function : NULL;
}

static void encode_nop(uint8_t *code, size_t length)
{
	memset(code, 0x66, length - 1);
	code[length - 1] = 0x90;
}

/* @condition is negative for a plain jump. False if no such branch has this length. */
static bool encode_branch(uint8_t *code, size_t length, int condition, uint64_t distance)
{
	if (length == 2) {
		code[0] = condition < 0 ? 0xeb : 0x70 | condition;
		code[1] = distance;
		return true;
	}
	if (length != (condition < 0 ? 5 : 6))
		return false;
	code[0] = 0x0f;
	code[length - 5] = condition < 0 ? 0xe9 : 0x80 | condition;
	store_u32(code + length - 4, distance);
	return true;
}

/* A short branch stays within its piece, and so is already right. */
static void restore_copy(const struct restorer *restorer, const struct piece *piece, uint8_t *code)
{
	vec_for_each(insn, &restorer->insns) {
		uint64_t end = insn_end(insn) - piece->addr;
		uint64_t target = restoration_address(restorer->result, insn->target);

		memcpy(code + end - insn->len, insn->bytes, insn->len);
		if (insn_is_direct_branch(insn) && insn->len - insn->imm_at == 4)
			store_u32(code + end - 4, target - (piece_old_addr(piece) + end));
	}
}

static bool restore_branch(const struct restorer *restorer, const struct piece *piece,
			   uint8_t *code)
{
	const struct insn *insn = restorer->insns.at;
	const struct piece *goal = restoration_piece(restorer->result, insn->target);
	bool stays = goal && goal->function == piece->function && piece_old_target(piece);
	uint64_t target = stays ? piece_old_target(piece) :
				  restoration_address(restorer->result, insn->target);
	int condition = insn->condition ^ (piece->move->kind == MOVE_INVERTED);

	if (insn->kind == INSN_NOP) {
		encode_nop(code, piece->move->old_length);
		return true;
	}
	return encode_branch(code, piece->move->old_length,
			     insn->kind == INSN_COND_JUMP ? condition : -1,
			     target - piece_old_end(piece));
}

static bool restore_move(struct restorer *restorer, const struct piece *piece, uint8_t *code)
{
	const struct move *move = piece->move;
	const uint8_t *bytes = image_bytes(restorer->image, piece->addr, move->new_length);

	if (move->kind == MOVE_ADDED)
		return true;
	if (!move->old_length)
		return false;
	if (move->kind == MOVE_REMOVED && move->old_target)
		return encode_branch(code, move->old_length, -1,
				     piece_old_target(piece) - piece_old_end(piece));
	if (move->kind == MOVE_REMOVED) {
		encode_nop(code, move->old_length);
		return true;
	}
	if (!bytes || !move->new_length ||
	    !insns_decode(bytes, move->new_length, piece->addr, &restorer->insns))
		return false;
	if (move->kind != MOVE_COPY)
		return restore_branch(restorer, piece, code);
	restore_copy(restorer, piece, code);
	return true;
}

static bool restore_function(struct restorer *restorer, const struct moved_function *map,
			     struct function *function)
{
	if (!function || !map->old_size || map->old_size > function->max_size)
		return false;

	uint8_t *code = xcalloc(map->old_size, 1);

	vec_push(&restorer->result->functions, (struct restored){ map->addr, map, code });
	function->size = map->old_size;
	vec_for_each(move, &map->moves) {
		struct piece piece = { map->addr + move->new_offset, move, map };

		if (!restore_move(restorer, &piece, code + move->old_offset))
			return false;
	}
	return true;
}

static void list_moves(struct restoration *restoration)
{
	vec_for_each(function, &restoration->map.functions) {
		vec_for_each(move, &function->moves) {
			struct piece piece = { function->addr + move->new_offset, move, function };
			uint64_t target = piece_old_target(&piece);

			if (move->kind != MOVE_REMOVED)
				vec_push(&restoration->pieces, piece);
			else
				vec_push(&restoration->removals,
					 (struct removal){ piece_old_addr(&piece),
							   target ? target : piece_old_end(&piece),
							   target != 0 });
		}
	}
	vec_sort_by_key(&restoration->pieces);
	vec_sort_by_key(&restoration->removals);
}

static void restorer_deinit(struct restorer *restorer)
{
	vec_free(&restorer->insns);
}

static struct error *restore_all(struct restoration *restoration, struct functions *functions,
				 const struct section *section)
{
	CLEANUP(restorer_deinit)
	struct restorer restorer = { .result = restoration, .image = functions->image };

	TRY(code_map_decode(&restoration->map, section->data, section->data ? section->size : 0));
	list_moves(restoration);
	vec_for_each(map, &restoration->map.functions)
		if (!restore_function(&restorer, map, vec_find(&functions->list, map->addr)))
			return error_refused(CODE_MAP_SECTION
					     " does not describe the function at 0x%" PRIx64,
					     map->addr);
	vec_sort_by_key(&restoration->functions);
	return NULL;
}

struct error *restoration_init(struct restoration *restoration, struct functions *functions)
{
	const struct section *section = image_section(functions->image, CODE_MAP_SECTION);

	*restoration = (struct restoration){ 0 };
	if (!section)
		return NULL;
	return error_remedy(error_prefix(restore_all(restoration, functions, section), "%s",
					 functions->image->path),
			    "give the vmlinux as kprof wrote it, or as its debug package has it");
}

void restoration_deinit(struct restoration *restoration)
{
	vec_for_each(function, &restoration->functions)
		free(function->code);
	vec_free(&restoration->functions);
	vec_free(&restoration->removals);
	vec_free(&restoration->pieces);
	code_map_deinit(&restoration->map);
}
