#include "server/streams/backlog.h"

enum { MOST_PACKETS = 2048, MOST_BYTES = 32 << 20 };
// Frames before the first key frame decode to grey. After this many, the camera is taken to mark none.
enum { KEY_PATIENCE = 300 };

static void batch_init(Batch *batch, bool follows_gap) {
    *batch = (Batch){.follows_gap = follows_gap};
    STAILQ_INIT(&batch->packets);
}

void backlog_init(Backlog *backlog, const VideoLibrary *video) {
    *backlog = (Backlog){video, .patience = KEY_PATIENCE};
    batch_init(&backlog->batch, true);
}

void backlog_clear(Backlog *backlog) {
    for (VideoPacket *packet = STAILQ_FIRST(&backlog->batch.packets), *next; packet; packet = next) {
        next = STAILQ_NEXT(packet, link);
        backlog->video->free_packet(packet);
    }
    batch_init(&backlog->batch, true);
}

void backlog_add(Backlog *backlog, VideoPacket *packet) {
    Batch *batch = &backlog->batch;
    const bool is_full = batch->count == MOST_PACKETS || batch->bytes > MOST_BYTES;
    if (is_full || (packet->is_key && backlog->may_skip && batch->count > 0)) {
        backlog_clear(backlog);
        backlog->patience = KEY_PATIENCE;
    }
    if (batch->count == 0)
        batch->first_number = backlog->frames + 1;
    backlog->frames += !packet->is_hidden;
    if (packet->is_key)
        backlog->patience = 0;
    if (backlog->patience > 0) {
        backlog->patience--;
        backlog->video->free_packet(packet);
        return;
    }
    STAILQ_INSERT_TAIL(&batch->packets, packet, link);
    batch->count++;
    batch->bytes += packet->bytes;
}

void backlog_take(Backlog *backlog, Batch *batch) {
    *batch = backlog->batch;
    STAILQ_INIT(&batch->packets);
    STAILQ_CONCAT(&batch->packets, &backlog->batch.packets);
    batch_init(&backlog->batch, batch->follows_gap && batch->count == 0);
}
