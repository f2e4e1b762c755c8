// SPDX-License-Identifier: GPL-2.0
/* Bugs that the kernel's own checks report. tests/kernels/fault_labels.py says what is true of each. */
#include <linux/kernel.h>
#include <linux/sched.h>
#ifdef CONFIG_KFENCE
#include <linux/kfence.h>
#else
#define is_kfence_address(address) false
#endif

#include "lab.h"

DRIVER void lab_check_irq(struct lab_dev *dev)
{
	WARN_ON(dev->irq <= 0);
}

SCENARIO(warn_on)
{
	lab_check_irq(lab_new_dev());
}

DRIVER void lab_check_ring(struct lab_ring *ring)
{
	WARN(ring->head != ring->tail, "lab: %u descriptors are still in use\n", ring->head - ring->tail);
}

SCENARIO(warn_message)
{
	lab_check_ring(lab_new_queue()->tx);
}

DRIVER void lab_check_present(struct lab_dev *dev)
{
	BUG_ON(!dev->present);
}

SCENARIO(bug_on)
{
	lab_check_present(lab_new_dev());
}

DRIVER void lab_retire(struct lab_request *req)
{
	list_del(&req->node);
}

SCENARIO(deleted_twice)
{
	struct lab_request *req = lab_new_request(lab_new_dev());

	lab_retire(req);
	lab_retire(req);
}

DRIVER void lab_get_request(struct lab_request *req)
{
	refcount_inc(&req->refs);
	req->status = 0;
}

SCENARIO(get_after_put)
{
	lab_get_request(zeroed(struct lab_request));
}

/* There is no unlock, because the kernel resets the preemption count when it reports this. */
DRIVER void lab_sleep_locked(struct lab_dev *dev)
{
	spin_lock_bh(&dev->lock);
	schedule_timeout_uninterruptible(1);
	dev->suspended = 1;
}

SCENARIO(sleep_atomic)
{
	lab_sleep_locked(lab_new_dev());
}

DRIVER int lab_use_name(struct kmem_cache *cache, char *name, size_t length)
{
	name[length] = '\0';
	kmem_cache_free(cache, name);
	return 0;
}

/* Needs slub_debug for this cache. */
SCENARIO(red_zone)
{
	struct kmem_cache *cache = kmem_cache_create("lab_name", 24, 0, 0, NULL);
	char *name;

	do
		name = kmem_cache_alloc(cache, GFP_KERNEL | __GFP_NOFAIL);
	while (is_kfence_address(name));
	lab_use_name(cache, name, 24);
}

#ifdef CONFIG_KFENCE
DRIVER u32 lab_ring_head(struct lab_ring *ring)
{
	return ring->head;
}

/* KFENCE guards only a sample of allocations. */
SCENARIO(use_after_free)
{
	struct lab_ring *ring;

	do {
		schedule_timeout_interruptible(1);
		ring = zeroed(struct lab_ring);
		kfree(ring);
	} while (!is_kfence_address(ring));
	lab_ring_head(ring);
}
#endif

/* The inner loop keeps the PC in this function nearly all the time. */
DRIVER void lab_poll_forever(struct lab_dev *dev)
{
	unsigned int tries;

	spin_lock(&dev->lock);
	while (!test_taint(TAINT_SOFTLOCKUP))
		for (tries = 0; tries < 1000000 && !READ_ONCE(dev->state); tries++)
			barrier();
	spin_unlock(&dev->lock);
}

SCENARIO(soft_lockup)
{
	lab_poll_forever(lab_new_dev());
}

DRIVER int lab_wait_for_reply(struct lab_request *req)
{
	wait_for_completion(&req->done);
	return req->status;
}

SCENARIO(hung_task)
{
	lab_wait_for_reply(lab_new_request(lab_new_dev()));
}

SCENARIO(panic)
{
	panic("lab: the firmware is gone");
}
