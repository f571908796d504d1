/* The frames of coroutines in a graph: their check against their functions, and what reports say of them. */
#pragma once

#include "core/collections/identity_map.h"
#include "core/graph/graph.h"
#include "core/message/frame_label.h"

/* What the checks of one graph share. A zeroed one is empty and valid. */
typedef struct frame_checks {
    identity_map known; /* call sites by prototype and instruction; and the cells that frames have claimed */
    buffer sites;
    uint64_t examined_bytes;
} frame_checks;

/* These two fail with HOLDALL_CORRUPT or HOLDALL_NO_MEMORY. The first needs the frame's function to have been read. It
 * lets pass a dump of an unknown kind; and, so that its time stays linear, frames beyond a budget that only thousands
 * of places in very large functions use up. A decoder checks every frame. */
holdall_status frames_check(frame_checks *checks, const graph *objects, uint32_t frame);
holdall_status frames_claim_cell(frame_checks *checks, uint32_t cell);

void frames_free(frame_checks *checks);

/* The line at which a frame waits, or 0; and the name of one of its slots, which is empty if it has none. */
uint32_t frames_line(const graph *objects, uint32_t frame);
bytecode_text frames_local_name(const graph *objects, uint32_t frame, uint32_t slot);
