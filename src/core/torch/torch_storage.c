#include "core/torch/torch_storage.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/os/thread.h"
#include "core/tensor/storage.h"

typedef struct loan loan;

/* The context of a Torch7 storage's allocator. It lives as long as that storage. */
typedef struct proxy {
    const torch_runtime *runtime;
    th_storage *storage;
    holdall_dtype dtype;
    const th_allocator *allocator; /* the one that it stands in for */
    void *context;
    bool releases_data;
    _Atomic uint64_t arrivals; /* a bit for each thread that has counted the bytes */
    /* Under the lock: */
    holdall_storage *lender; /* the owner of the bytes, if they are borrowed */
    void *next_borrower;     /* the proxy after this one in storage_borrowers of the lender */
    bool is_pinned_by_lender;
    loan *sent, *viewed; /* no references: a loan removes itself */
} proxy;

/* The context of a storage of ours. It holds a reference to the Torch7 storage. */
struct loan {
    proxy *proxy;
    holdall_storage *storage;
    holdall_storage *whole; /* for a part, a loan of the storage that it is a part of */
    /* The block that the Torch7 storage left behind when it moved: */
    void *inherited_data;
    holdall_storage *inherited_lender;
};

static mutex lock = MUTEX_INITIALIZER;

static size_t size_of(const th_storage *storage, holdall_dtype dtype)
{
    return (size_t)storage->count * holdall_dtype_size(dtype);
}

/* The proxy as an allocator */

/* Under the lock. Returns the reference to the lender, if there is one. */
static holdall_storage *stop_borrowing(proxy *self)
{
    holdall_storage *lender = self->lender;
    void **link = lender ? storage_borrowers(lender) : NULL;
    while (link && *link != self)
        link = &((proxy *)*link)->next_borrower;
    if (link) *link = self->next_borrower;
    self->lender = NULL;
    self->is_pinned_by_lender = false;
    return lender;
}

static void release_block(const proxy *self, void *data, holdall_storage *lender)
{
    if (lender)
        holdall_storage_release(lender);
    else if (self->releases_data)
        self->allocator->release(self->context, data);
}

/* Gives up the current block: to the messages that have it, or else for good. */
static void leave_block(proxy *self, void *data)
{
    mutex_lock(&lock);
    holdall_storage *lender = stop_borrowing(self);
    loan *heir = self->sent;
    if (heir) {
        heir->inherited_data = data;
        heir->inherited_lender = lender;
        self->sent = NULL;
    }
    mutex_unlock(&lock);
    if (!heir) release_block(self, data, lender);
}

static void *proxy_allocate(void *context, ptrdiff_t size)
{
    const proxy *self = context;
    return self->allocator->allocate(self->context, size);
}

static void *proxy_reallocate(void *context, void *data, ptrdiff_t size)
{
    proxy *self = context;
    mutex_lock(&lock);
    bool is_pinned = self->viewed || (self->is_pinned_by_lender && storage_references(self->lender) > 1);
    bool is_alone = !self->sent && !self->lender;
    mutex_unlock(&lock);
    if (is_pinned)
        self->runtime->raise("holdall", 0,
                             "the storage is not resizable while a holdall tensor views it; release that tensor first");
    atomic_store(&self->arrivals, 0);
    if (is_alone && self->allocator->reallocate) return self->allocator->reallocate(self->context, data, size);

    void *moved = size ? proxy_allocate(self, size) : NULL;
    size_t old_size = size_of(self->storage, self->dtype);
    if (moved && old_size) memcpy(moved, data, old_size < (size_t)size ? old_size : (size_t)size);
    leave_block(self, data);
    return moved;
}

static void proxy_release(void *context, void *data)
{
    leave_block(context, data);
    free(context);
}

static const th_allocator STEWARD_ALLOCATOR = {proxy_allocate, proxy_reallocate, proxy_release};

/* Under the lock. A proxy stays: to put the allocator back, from the thread that happens to drop the last message,
 * would race with a resize by the storage's owner. Returns null without memory. */
static proxy *proxy_of(const torch_runtime *runtime, th_storage *storage, holdall_dtype dtype)
{
    if (storage->allocator == &STEWARD_ALLOCATOR) return storage->context;
    proxy *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (proxy){.runtime = runtime,
                    .storage = storage,
                    .dtype = dtype,
                    .allocator = storage->allocator,
                    .context = storage->context,
                    .releases_data = storage->flags & TH_RELEASES_DATA};
    storage->allocator = &STEWARD_ALLOCATOR;
    storage->context = self;
    if (!self->releases_data) storage->flags |= TH_RELEASES_DATA;
    return self;
}

/* Torch7's bytes in a storage of ours */

static void end_loan(void *context)
{
    loan *self = context;
    proxy *owner = self->proxy;
    mutex_lock(&lock);
    if (owner->sent == self) owner->sent = NULL;
    if (owner->viewed == self) owner->viewed = NULL;
    mutex_unlock(&lock);
    if (self->inherited_data || self->inherited_lender)
        release_block(owner, self->inherited_data, self->inherited_lender);
    holdall_storage_release(self->whole);
    owner->runtime->release_storage(owner->storage);
    free(self);
}

static holdall_storage *retain_loan(const loan *self)
{
    return self && storage_try_retain(self->storage) ? self->storage : NULL;
}

/* Under the lock. Retains a storage of ours that has the bytes already and suits the purpose, or returns null. */
static holdall_storage *retain_existing(const proxy *self, torch_purpose purpose)
{
    if (purpose == TORCH_TO_SHARE) return retain_loan(self->sent);
    if (self->is_pinned_by_lender) return holdall_storage_retain(self->lender);
    holdall_storage *viewed = retain_loan(self->viewed);
    if (viewed || purpose == TORCH_TO_VIEW) return viewed;
    return self->lender ? holdall_storage_retain(self->lender) : retain_loan(self->sent);
}

/* Under the lock. */
static holdall_status start_loan(proxy *owner, torch_purpose purpose, holdall_storage *whole, holdall_storage **storage,
                                 holdall_error *error)
{
    loan *self = calloc(1, sizeof *self);
    if (!self) return error_no_memory(error);
    th_storage *source = owner->storage;
    holdall_status status =
        holdall_storage_wrap(source->data, size_of(source, owner->dtype), end_loan, self, storage, error);
    if (status != HOLDALL_OK) {
        free(self);
        return status;
    }
    *self = (loan){.proxy = owner, .storage = *storage, .whole = whole ? holdall_storage_retain(whole) : NULL};
    atomic_fetch_add(&source->references, 1);
    *(purpose == TORCH_TO_VIEW ? &owner->viewed : &owner->sent) = self;
    return HOLDALL_OK;
}

static bool lies_within(const th_storage *part, const th_storage *whole, holdall_dtype dtype)
{
    size_t start = (uintptr_t)part->data - (uintptr_t)whole->data;
    return start <= size_of(whole, dtype) && size_of(part, dtype) <= size_of(whole, dtype) - start;
}

holdall_status torch_storage_lend(const torch_runtime *runtime, th_storage *source, holdall_dtype dtype,
                                  torch_purpose purpose, holdall_storage **storage, holdall_error *error)
{
    holdall_status status = HOLDALL_OK;
    holdall_storage *whole = NULL;
    if (source->flags & TH_IS_PART) {
        if (!lies_within(source, source->whole, dtype))
            return error_set(error, HOLDALL_INVALID, "its storage is part of one that was resized");
        status = torch_storage_lend(runtime, source->whole, dtype, purpose, &whole, error);
        if (status != HOLDALL_OK) return status;
    }
    mutex_lock(&lock);
    proxy *owner = proxy_of(runtime, source, dtype);
    *storage = owner ? retain_existing(owner, purpose) : NULL;
    if (!*storage) status = owner ? start_loan(owner, purpose, whole, storage, error) : error_no_memory(error);
    mutex_unlock(&lock);
    holdall_storage_release(whole);
    return status;
}

th_storage *torch_storage_origin(const holdall_storage *storage, holdall_dtype dtype)
{
    const loan *self = storage_foreign_context(storage, end_loan);
    return self && self->proxy->dtype == dtype ? self->proxy->storage : NULL;
}

holdall_status torch_storage_pin(th_storage *origin, holdall_storage **storage, holdall_error *error)
{
    const proxy *owner = origin->context;
    return torch_storage_lend(owner->runtime, origin, owner->dtype, TORCH_TO_VIEW, storage, error);
}

size_t torch_storage_count_arrival(th_storage *origin)
{
    static atomic_uint threads_seen;
    static _Thread_local uint64_t this_thread;
    if (!this_thread) this_thread = UINT64_C(1) << atomic_fetch_add(&threads_seen, 1) % 64;
    proxy *owner = origin->context;
    return atomic_fetch_or(&owner->arrivals, this_thread) & this_thread ? 0 : size_of(origin, owner->dtype);
}

int torch_storage_loan_count(const th_storage *storage)
{
    mutex_lock(&lock);
    const proxy *self = storage->allocator == &STEWARD_ALLOCATOR ? storage->context : NULL;
    int count = self ? (self->sent != NULL) + (self->viewed != NULL) : 0;
    mutex_unlock(&lock);
    return count;
}

/* Only the allocator of mapped files has a context. */
bool torch_storage_is_in_c_heap(const th_storage *storage)
{
    mutex_lock(&lock);
    const proxy *self = storage->allocator == &STEWARD_ALLOCATOR ? storage->context : NULL;
    bool is_own = self ? self->releases_data && !self->context && !self->lender
                       : storage->flags & TH_RELEASES_DATA && !storage->context;
    mutex_unlock(&lock);
    return is_own;
}

/* Our bytes in a Torch7 storage */

static bool retain_if_alive(th_storage *storage)
{
    int references = atomic_load(&storage->references);
    while (references > 0)
        if (atomic_compare_exchange_weak(&storage->references, &references, references + 1)) return true;
    return false;
}

/* Under the lock. Returns the proxy of the borrower, with a new reference to its storage if that is not `empty`. */
static proxy *find_or_start_borrower(const torch_runtime *runtime, th_storage *empty, holdall_storage *source,
                                     holdall_dtype dtype)
{
    for (proxy *known = *storage_borrowers(source); known; known = known->next_borrower)
        if (known->dtype == dtype && retain_if_alive(known->storage)) return known;
    proxy *self = proxy_of(runtime, empty, dtype);
    if (!self) return NULL;
    self->lender = holdall_storage_retain(source);
    self->next_borrower = *storage_borrowers(source);
    *storage_borrowers(source) = self;
    empty->data = holdall_storage_data(source);
    empty->count = (ptrdiff_t)(holdall_storage_size(source) / holdall_dtype_size(dtype));
    return self;
}

holdall_status torch_storage_borrow(const torch_runtime *runtime, holdall_storage *source, holdall_dtype dtype,
                                    torch_purpose purpose, th_storage **storage, holdall_error *error)
{
    th_storage *origin = torch_storage_origin(source, dtype);
    if (origin) {
        atomic_fetch_add(&origin->references, 1);
        *storage = origin;
        return HOLDALL_OK;
    }
    th_storage *empty = runtime->new_storage();
    mutex_lock(&lock);
    proxy *borrower = find_or_start_borrower(runtime, empty, source, dtype);
    if (borrower && purpose == TORCH_TO_VIEW) borrower->is_pinned_by_lender = true;
    mutex_unlock(&lock);
    if (!borrower || borrower->storage != empty) runtime->release_storage(empty);
    if (!borrower) return error_no_memory(error);
    *storage = borrower->storage;
    return HOLDALL_OK;
}
