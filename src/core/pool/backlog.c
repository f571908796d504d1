#include "core/pool/backlog.h"

#include "core/message/message.h"
#include "core/tensor/storage.h"

size_t backlog_weigh(backlog *self, const holdall_message *message)
{
    const message_parts *parts = message_contents(message);
    size_t bytes = parts->graph_size;
    for (size_t i = 0; i < parts->tensor_count; i++) {
        const holdall_storage *storage = holdall_tensor_storage(parts->tensors[i]);
        uint64_t serial = storage_serial(storage), *remembered = &self->weighed[serial % REMEMBERED_STORAGES];
        if (*remembered != serial) bytes += holdall_storage_size(storage);
        *remembered = serial;
    }
    return bytes;
}

void backlog_add(backlog *self, lane *into, job *added)
{
    added->weight = backlog_weigh(self, added->request);
    added->earlier = into->last;
    *(into->last ? &into->last->later : &into->first) = added;
    into->last = added;
    self->count++;
    self->bytes += added->weight;
}

void backlog_remove(backlog *self, lane *from, job *left)
{
    *(left->earlier ? &left->earlier->later : &from->first) = left->later;
    *(left->later ? &left->later->earlier : &from->last) = left->earlier;
    self->count--;
    self->bytes -= left->weight;
}

/* The first job does not count as weight, however heavy: it is about to start. */
bool backlog_is_under(const backlog *self, size_t divisor)
{
    size_t count = self->count;
    if (count == 0) return true;
    if (count >= self->limits.jobs / divisor) return false;
    if (count < self->limits.light_jobs) return true;
    return self->bytes - (self->common.first ? self->common.first->weight : 0) <= self->limits.bytes / divisor;
}
