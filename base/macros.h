/* Macros and small functions that every file uses: sizes, cleanup, minimum, rounding and time. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KSYM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KSYM_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define KSYM_KIB ((size_t)1 << 10)
#define KSYM_MIB ((size_t)1 << 20)

/* Negative, zero or positive, as qsort() wants it. */
#define KSYM_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Calls `function` with a variable's address when the variable leaves its scope. */
#define KSYM_CLEANUP(function) __attribute__((cleanup(function)))

/* Defines type_freep(), which KSYM_CLEANUP() needs for a pointer that type_free() frees. */
#define KSYM_DEFINE_FREEP(type)                            \
	static inline void type##_freep(struct type **ptr) \
	{                                                  \
		type##_free(*ptr);                         \
	}                                                  \
	struct type

/* The two commonest: for a vector or a pointer from malloc(), and for a file descriptor. */
#define KSYM_FREED KSYM_CLEANUP(ksym_freep)
#define KSYM_CLOSED KSYM_CLEANUP(ksym_closep)

/* Moves a pointer out of its owner. */
#define KSYM_TAKE(ptr)                          \
	({                                      \
		__typeof__(ptr) taken_ = (ptr); \
		(ptr) = NULL;                   \
		taken_;                         \
	})

static inline void ksym_freep(void *ptr)
{
	free(*(void **)ptr);
}

static inline void ksym_closep(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

/* KSYM_TAKE() for a descriptor. */
static inline int ksym_take_fd(int *fd)
{
	const int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void ksym_unlock(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Holds a lock until the scope ends. */
#define KSYM_HOLD(mutex)                                            \
	KSYM_CLEANUP(ksym_unlock) pthread_mutex_t *held_ = (mutex); \
	pthread_mutex_lock(held_)

static inline uint64_t ksym_min64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t ksym_max64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* These give a size_t wherever the result must fit in one, which matters on 32-bit machines. */
#define ksym_min(a, b) KSYM_SIZE_IF(KSYM_FITS_SIZE(a) || KSYM_FITS_SIZE(b), ksym_min64(a, b))
#define ksym_max(a, b) KSYM_SIZE_IF(KSYM_FITS_SIZE(a) && KSYM_FITS_SIZE(b), ksym_max64(a, b))
#define KSYM_FITS_SIZE(value) (sizeof(__typeof__(value)) <= sizeof(size_t))
#define KSYM_SIZE_IF(fits, value) __builtin_choose_expr(fits, (size_t)(value), value)

/* `unit` is a power of two. */
static inline uint64_t ksym_round_down(uint64_t value, uint64_t unit)
{
	return value & ~(unit - 1);
}

static inline uint64_t ksym_round_up(uint64_t value, uint64_t unit)
{
	return ksym_round_down(value + unit - 1, unit);
}

/* On a clock that only goes forward. */
static inline double ksym_seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
