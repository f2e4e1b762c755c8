/* The buffer through which the kernel hands over one CPU's perf records. */
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "perf/private.h"

#define RING_SIZE (512 * KSYM_KIB)

int ksym_ring_attach(struct ksym_ring *ring, int fd, const char *event, struct ksym_error *err)
{
	const size_t page = (size_t)getpagesize();

	if (ring->control)
		return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ?
			       ksym_fail_errno(err, event) :
			       0;
	for (size_t size = ksym_max(RING_SIZE, page); size >= page; size /= 2) {
		/* Writable, so that the kernel waits for us instead of overwriting. */
		void *start = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (start != MAP_FAILED) {
			*ring = (struct ksym_ring){ start, fd, (uint8_t *)start + page,
						    .size = size };
			return 0;
		}
	}
	if (errno != EPERM)
		return ksym_fail_errno(err, "cannot map a buffer for samples");
	return ksym_fail(
		err, KSYM_EACCES,
		"no memory may be locked for samples: raise kernel.perf_event_mlock_kb or 'ulimit -l', or get CAP_IPC_LOCK");
}

void ksym_ring_unmap(struct ksym_ring *ring)
{
	if (ring->control)
		munmap(ring->control, (size_t)getpagesize() + ring->size);
}

bool ksym_ring_next(struct ksym_ring *ring, uint8_t spare[static UINT16_MAX],
		    struct ksym_perf_record *record)
{
	if (!ring->is_reading) {
		ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
		if (ring->tail < ring->head)
			ring->was_full = ring->head - ring->tail > ring->size / 4 * 3;
	}
	ring->is_reading = ring->tail < ring->head;
	if (!ring->is_reading) {
		__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
		return false;
	}

	/* Records are aligned, so a header never wraps. */
	const size_t start = (size_t)ring->tail & (ring->size - 1);
	const struct ksym_bytes rest = { ring->data + start, ring->size - start };
	const size_t size = ksym_perf_split(rest, KSYM_HOST_BIG_ENDIAN, record);

	if (size > rest.size) {
		memcpy(mempcpy(spare, rest.data, rest.size), ring->data, size - rest.size);
		ksym_perf_split((struct ksym_bytes){ spare, size }, KSYM_HOST_BIG_ENDIAN, record);
	}
	ring->tail += size;
	return true;
}
