// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/perfdata/inflate.h"

#include <zstd.h>

void inflater_feed(struct inflater *inflater, const uint8_t *bytes, size_t size)
{
	byte_vec *input = &inflater->input;

	if (inflater->consumed) {
		input->len -= inflater->consumed;
		memmove(input->at, input->at + inflater->consumed, input->len);
		inflater->consumed = 0;
	}
	vec_append(input, bytes, size);
	inflater->pending = true;
}

/* zstd itself refuses a window above 128 MiB, which is what level 22 uses. */
struct error *inflater_read(struct inflater *inflater, void *buffer, size_t size, size_t *got)
{
	ZSTD_inBuffer in = { inflater->input.at, inflater->input.len, inflater->consumed };
	ZSTD_outBuffer out = { buffer, size, 0 };

	if (!inflater->context)
		inflater->context = ZSTD_createDCtx();
	if (!inflater->context)
		return error_failed("out of memory");
	do {
		size_t status = ZSTD_decompressStream(inflater->context, &out, &in);

		if (ZSTD_isError(status))
			return error_failed("cannot decompress: %s", ZSTD_getErrorName(status));
	} while (in.pos < in.size && out.pos < out.size);
	*got = out.pos;
	inflater->pending = out.pos == out.size;
	inflater->total_in += in.pos - inflater->consumed;
	inflater->total_out += out.pos;
	inflater->consumed = in.pos;
	if (inflater->total_out > INFLATE_ALLOWANCE + inflater->total_in * INFLATE_MAX_RATIO)
		return error_failed("the compressed data expands more than the limit of %d times",
				    INFLATE_MAX_RATIO);
	return NULL;
}

void inflater_deinit(struct inflater *inflater)
{
	ZSTD_freeDCtx(inflater->context);
	vec_free(&inflater->input);
	*inflater = (struct inflater){ 0 };
}
