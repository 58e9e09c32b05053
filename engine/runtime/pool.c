// Each thread gets a run of a job's units, so a map's rows stay in one core's cache from layer to layer.
// A thread that finishes takes from the far end of the others', so nobody waits for a helper that is
// asleep or has lost its core.
#include "engine/runtime/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "engine/runtime/pages.h"

enum { MAX_THREADS = 256, TASKS_PER_THREAD = 8, SPINS_PER_YIELD = 512, LINE_BYTES = 64 };

// Longer than the serial steps inside a run, and far shorter than the time between a camera's frames.
#define LINGER_MS 0.5

// All that a helper needs to start on a job lies in its seat's first cache line.
typedef struct {
    alignas(LINE_BYTES) _Atomic uint32_t tasks; // The next to take in the low half, and the end in the high.
    atomic_int finished;
    Kernel *kernel;
    const void *job;
    int units, task_count;
    alignas(LINE_BYTES) OfframpPool *pool;
    Pages scratch;
    pthread_t thread;
} Seat;

struct OfframpPool {
    Seat *seats; // Seat 0 is the holder's.
    int threads, started;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    atomic_int sleepers;
    atomic_bool is_held, is_closing;
};

static void relax(int spins) {
    if (spins % SPINS_PER_YIELD == SPINS_PER_YIELD - 1)
        sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool has_tasks(uint32_t tasks) {
    return (tasks & 0xffff) < tasks >> 16;
}

// A job cannot end while one of its tasks is taken, so the seat and the scratch may be read after taking one.
static void drain(Seat *seat, bool is_own, void *const *scratch) {
    for (uint32_t tasks = atomic_load(&seat->tasks); has_tasks(tasks); tasks = atomic_load(&seat->tasks)) {
        const int64_t next = tasks & 0xffff, end = tasks >> 16;
        // The owner takes half of what is left at a time, which spares calls and still leaves some to steal.
        const int64_t count = is_own ? DIVIDE_UP(end - next, 2) : 1, first = is_own ? next : end - 1;
        if (!atomic_compare_exchange_weak(&seat->tasks, &tasks,
                                          is_own ? tasks + (uint32_t)count : tasks - 0x10000))
            continue;
        seat->kernel(seat->job, (int)(first * seat->units / seat->task_count),
                     (int)((first + count) * seat->units / seat->task_count), *scratch);
        atomic_fetch_add(&seat->finished, (int)count);
    }
}

static void work(OfframpPool *pool, int own, void *const *scratch) {
    for (int i = 0; i < pool->threads; i++)
        drain(&pool->seats[(own + i) % pool->threads], i == 0, scratch);
}

static void wait_for_tasks(OfframpPool *pool, Seat *seat) {
    const double bedtime = clock_ms() + LINGER_MS;
    for (int spins = 0; spins % SPINS_PER_YIELD || !spins || clock_ms() < bedtime; spins++) {
        if (has_tasks(atomic_load(&seat->tasks)))
            return;
        relax(spins);
    }
    pthread_mutex_lock(&pool->lock);
    atomic_fetch_add(&pool->sleepers, 1);
    // Any wake-up will do: the tasks that caused it may be gone, but more are coming.
    if (!has_tasks(atomic_load(&seat->tasks)) && !atomic_load(&pool->is_closing))
        pthread_cond_wait(&pool->wake, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

static void *help(void *argument) {
    Seat *seat = argument;
    OfframpPool *pool = seat->pool;
    while (!atomic_load(&pool->is_closing)) {
        work(pool, (int)(seat - pool->seats), &seat->scratch.memory);
        wait_for_tasks(pool, seat);
    }
    return NULL;
}

static void wake_all(OfframpPool *pool) {
    pthread_mutex_lock(&pool->lock);
    atomic_store(&pool->sleepers, 0);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

void pool_run(OfframpPool *pool, Kernel *kernel, const void *job, int units, void *scratch) {
    if (!pool || units < 2) {
        kernel(job, 0, units, scratch);
        return;
    }
    const int threads = pool->threads, task_count = MIN(units, threads * TASKS_PER_THREAD);
    for (int i = threads - 1; i >= 0; i--) {
        Seat *seat = &pool->seats[i];
        seat->kernel = kernel;
        seat->job = job;
        seat->units = units;
        seat->task_count = task_count;
        atomic_store_explicit(&seat->finished, i * task_count / threads, memory_order_relaxed);
        atomic_store(&seat->tasks,
                     (uint32_t)((i + 1) * task_count / threads << 16 | i * task_count / threads));
    }
    if (atomic_load(&pool->sleepers))
        wake_all(pool);
    work(pool, 0, &scratch);
    for (int i = 0; i < threads; i++)
        for (int spins = 0; atomic_load(&pool->seats[i].finished) != (i + 1) * task_count / threads; spins++)
            relax(spins);
}

OfframpPool *pool_hold(OfframpPool *pool, size_t scratch_bytes) {
    if (!pool || pool->threads == 1 || atomic_exchange(&pool->is_held, true))
        return NULL;
    for (int i = 1; i < pool->threads; i++) {
        if (pages_reserve(&pool->seats[i].scratch, scratch_bytes) != OFFRAMP_OK) {
            pool_release(pool);
            return NULL;
        }
    }
    return pool;
}

void pool_release(OfframpPool *pool) {
    if (pool)
        atomic_store(&pool->is_held, false);
}

int pool_threads(const OfframpPool *pool) {
    return pool ? pool->threads : 1;
}

OfframpStatus offramp_pool_create(int threads, OfframpPool **pool) {
    if (threads < 1 || threads > MAX_THREADS)
        return FAIL(OFFRAMP_INVALID, "the number of threads must lie between 1 and %d", MAX_THREADS);
    OfframpPool *made = malloc(sizeof *made);
    Seat *seats = aligned_alloc(LINE_BYTES, (size_t)threads * sizeof *seats);
    if (!made || !seats) {
        free(made);
        free(seats);
        return FAIL_NO_MEMORY();
    }
    *made = (OfframpPool){.seats = seats,
                          .threads = threads,
                          .started = 1,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .wake = PTHREAD_COND_INITIALIZER};
    for (int i = 0; i < threads; i++)
        seats[i] = (Seat){.pool = made};
    for (; made->started < threads; made->started++) {
        const int error = pthread_create(&seats[made->started].thread, NULL, help, &seats[made->started]);
        if (error) {
            offramp_pool_free(made);
            return FAIL(OFFRAMP_SYSTEM, "cannot start a thread: %s", strerror(error));
        }
    }
    *pool = made;
    return OFFRAMP_OK;
}

void offramp_pool_free(OfframpPool *pool) {
    if (!pool)
        return;
    atomic_store(&pool->is_closing, true);
    wake_all(pool);
    for (int i = 1; i < pool->started; i++) {
        pthread_join(pool->seats[i].thread, NULL);
        pages_free(&pool->seats[i].scratch);
    }
    free(pool->seats);
    free(pool);
}
