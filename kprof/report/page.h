/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files in page/, which are part of kprof so that it needs no other file. */
#pragma once

extern const char page_template[], page_style[], page_script[];
