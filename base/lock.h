/* A mutex that is held until its scope ends. */
#pragma once

#include <pthread.h>

#include "base/macros.h"

static inline void ksym_unlock(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

#define KSYM_HOLD(mutex)                                              \
	KSYM_CLEANUP(ksym_unlock) pthread_mutex_t *locked_ = (mutex); \
	pthread_mutex_lock(locked_)
