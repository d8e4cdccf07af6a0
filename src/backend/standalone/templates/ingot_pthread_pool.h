/*
 * A pool of POSIX threads for Ingot's libraries, for GCC and Clang. Include it after a library's header, and
 * link with -pthread. Any number of libraries and callers may share a pool; one that finds it busy runs
 * alone.
 *
 *   ingot_pool* pool = ingot_pthread_pool_create(4);
 *   job.pool = pool;
 *   ...
 *   ingot_pthread_pool_free(pool);
 */
#ifndef INGOT_PTHREAD_POOL_H
#define INGOT_PTHREAD_POOL_H

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define INGOT_LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define INGOT_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define INGOT_ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_SEQ_CST)

/* Each worker starts on its own range of tasks, so that it reuses cached data from kernel to kernel. */
typedef struct ingot_pthread_worker {
  int64_t next;
  int64_t end;
  struct ingot_pthread_pool* pool;
  pthread_t thread;
  char to_another_cache_line[128];
} ingot_pthread_worker;

typedef struct ingot_pthread_pool {
  ingot_pool base;
  ingot_pthread_worker* workers;
  ingot_kernel kernel;
  const int64_t* arguments;
  int32_t status;
  int is_busy;
  int is_closing;
  /* An epoch, odd while a kernel has tasks left. A worker increments `inside`, and then works only if so. */
  unsigned turn;
  int inside;
  int sleepers;
  pthread_mutex_t mutex;
  pthread_cond_t wake;
} ingot_pthread_pool;

/* Work stealing: repeatedly takes half of what remains of a range, first its own and then the others'. */
static inline void ingot_pthread_work(ingot_pthread_pool* pool, size_t worker) {
  for (size_t i = 0; i < pool->base.workers; ++i) {
    ingot_pthread_worker* share = &pool->workers[(worker + i) % pool->base.workers];
    for (int64_t left = share->end - INGOT_LOAD(share->next); left > 0;
         left = share->end - INGOT_LOAD(share->next)) {
      const int64_t count = (left + 1) / 2;
      const int64_t begin = INGOT_ADD(share->next, count);
      const int64_t end = begin + count < share->end ? begin + count : share->end;
      const int32_t status = begin < end ? pool->kernel(pool->arguments, begin, end, (int64_t)worker) : 0;
      if (status != 0) INGOT_STORE(pool->status, status);
    }
  }
}

/* Waits for the next epoch. Spins for about the gap between two kernels of a run, and then sleeps. */
static inline unsigned ingot_pthread_await_turn(ingot_pthread_pool* pool, unsigned last) {
  for (int spins = 0; spins < 1000 && INGOT_LOAD(pool->turn) == last; ++spins) sched_yield();
  if (INGOT_LOAD(pool->turn) == last) {
    pthread_mutex_lock(&pool->mutex);
    INGOT_ADD(pool->sleepers, 1);
    while (INGOT_LOAD(pool->turn) == last) pthread_cond_wait(&pool->wake, &pool->mutex);
    INGOT_ADD(pool->sleepers, -1);
    pthread_mutex_unlock(&pool->mutex);
  }
  return INGOT_LOAD(pool->turn);
}

static inline void ingot_pthread_begin_turn(ingot_pthread_pool* pool, unsigned step) {
  INGOT_ADD(pool->turn, step);
  if (INGOT_LOAD(pool->sleepers) == 0) return;
  pthread_mutex_lock(&pool->mutex);
  pthread_cond_broadcast(&pool->wake);
  pthread_mutex_unlock(&pool->mutex);
}

static inline void* ingot_pthread_serve(void* argument) {
  ingot_pthread_worker* self = (ingot_pthread_worker*)argument;
  ingot_pthread_pool* pool = self->pool;
  for (unsigned turn = 0; !INGOT_LOAD(pool->is_closing); turn = ingot_pthread_await_turn(pool, turn)) {
    INGOT_ADD(pool->inside, 1);
    if (INGOT_LOAD(pool->turn) % 2 == 1) ingot_pthread_work(pool, (size_t)(self - pool->workers));
    INGOT_ADD(pool->inside, -1);
  }
  return NULL;
}

static inline int32_t ingot_pthread_run(ingot_pool* base, ingot_kernel kernel, const int64_t* arguments,
                                        int64_t tasks) {
  ingot_pthread_pool* pool = (ingot_pthread_pool*)base;
  const int64_t workers = (int64_t)base->workers;
  if (__atomic_exchange_n(&pool->is_busy, 1, __ATOMIC_SEQ_CST)) return kernel(arguments, 0, tasks, 0);
  pool->kernel = kernel;
  pool->arguments = arguments;
  pool->status = 0;
  for (int64_t i = 0; i < workers; ++i) {
    pool->workers[i].next = tasks * i / workers;
    pool->workers[i].end = tasks * (i + 1) / workers;
  }
  ingot_pthread_begin_turn(pool, 1);
  ingot_pthread_work(pool, 0);
  INGOT_ADD(pool->turn, 1);
  while (INGOT_LOAD(pool->inside) > 0) sched_yield();
  const int32_t status = pool->status;
  INGOT_STORE(pool->is_busy, 0);
  return status;
}

/** Frees a pool, or does nothing if it is null. No run may be using the pool. */
static inline void ingot_pthread_pool_free(ingot_pool* base) {
  ingot_pthread_pool* pool = (ingot_pthread_pool*)base;
  if (pool == NULL) return;
  INGOT_STORE(pool->is_closing, 1);
  ingot_pthread_begin_turn(pool, 2);
  for (size_t i = 1; i < base->workers; ++i) pthread_join(pool->workers[i].thread, NULL);
  pthread_cond_destroy(&pool->wake);
  pthread_mutex_destroy(&pool->mutex);
  free(pool);
}

/** Creates a pool of 1 to 1,024 workers, counting the thread that calls a run. Returns null on failure. */
static inline ingot_pool* ingot_pthread_pool_create(size_t workers) {
  if (workers < 1 || workers > 1024) return NULL;
  ingot_pthread_pool* pool =
      (ingot_pthread_pool*)calloc(1, sizeof(ingot_pthread_pool) + (workers * sizeof(ingot_pthread_worker)));
  if (pool == NULL) return NULL;
  pool->workers = (ingot_pthread_worker*)(pool + 1);
  pool->base.run = ingot_pthread_run;
  pthread_mutex_init(&pool->mutex, NULL);
  pthread_cond_init(&pool->wake, NULL);
  for (pool->base.workers = 1; pool->base.workers < workers; ++pool->base.workers) {
    ingot_pthread_worker* worker = &pool->workers[pool->base.workers];
    worker->pool = pool;
    if (pthread_create(&worker->thread, NULL, ingot_pthread_serve, worker) != 0) {
      ingot_pthread_pool_free(&pool->base);
      return NULL;
    }
  }
  return &pool->base;
}

#undef INGOT_LOAD
#undef INGOT_STORE
#undef INGOT_ADD

#endif
