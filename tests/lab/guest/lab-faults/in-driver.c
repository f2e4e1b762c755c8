// SPDX-License-Identifier: GPL-2.0
/* Faults in the driver's own code. tests/kernels/fault_labels.py says what is true of each. */
#include <linux/delay.h>
#include <linux/err.h>
#include <linux/poison.h>
#include <linux/string.h>

#include "lab.h"

DRIVER u32 lab_tx_tail(struct lab_queue *q)
{
	return q->tx->tail;
}

SCENARIO(chain)
{
	struct lab_queue *q = lab_new_queue();

	q->tx = NULL;
	lab_tx_tail(q);
}

DRIVER u32 lab_backlog(struct lab_queue *q)
{
	return q->tx->head + q->rx->head;
}

SCENARIO(two_on_a_line)
{
	struct lab_queue *q = lab_new_queue();

	q->rx = NULL;
	lab_backlog(q);
}

DRIVER void lab_admin_rewind(struct lab_dev *dev, u32 position)
{
	dev->admin->tx->head = position;
}

SCENARIO(chain_middle)
{
	struct lab_dev *dev = lab_new_dev();

	dev->admin = NULL;
	lab_admin_rewind(dev, 1);
}

SCENARIO(chain_end)
{
	struct lab_dev *dev = lab_new_dev();

	dev->admin->tx = NULL;
	lab_admin_rewind(dev, 1);
}

DRIVER void lab_end_request(struct lab_dev *dev, struct lab_request *req, int status)
{
	if (status)
		dev->stats.errors++;
	req->status = status;
}

SCENARIO(argument)
{
	lab_end_request(lab_new_dev(), NULL, 0);
}

DRIVER void lab_count_rx(struct lab_queue *q, unsigned int length)
{
	q->dev->stats.rx_bytes += length;
}

SCENARIO(nested_add)
{
	struct lab_queue *q = lab_new_queue();

	q->dev = NULL;
	lab_count_rx(q, 1500);
}

DRIVER u32 lab_read_slot(struct lab_dev *dev, unsigned int slot)
{
	if (slot >= ARRAY_SIZE(dev->slots))
		return 0;
	return dev->slots[slot];
}

SCENARIO(array_member)
{
	lab_read_slot(NULL, 5);
}

DRIVER void lab_post_buffer(struct lab_ring *ring, u32 length)
{
	ring->desc[ring->head & (ring->size - 1)].length = length;
	ring->head++;
}

SCENARIO(array_pointer)
{
	struct lab_ring *ring = lab_new_queue()->rx;

	ring->desc = NULL;
	lab_post_buffer(ring, 2048);
}

DRIVER unsigned long lab_total_dropped(struct lab_dev *dev, int count)
{
	unsigned long total = 0;
	int i;

	for (i = 0; i < count; i++)
		total += dev->queues[i]->dropped;
	return total;
}

SCENARIO(array_loop)
{
	struct lab_dev *dev = lab_new_dev();

	dev->queues[2] = NULL;
	lab_total_dropped(dev, LAB_QUEUES);
}

DRIVER struct lab_request *lab_find_request(struct lab_dev *dev, u32 tag)
{
	struct lab_request *req;

	list_for_each_entry(req, &dev->pending, node)
		if (req->tag == tag)
			return req;
	return NULL;
}

/* INIT_LIST_HEAD() was forgotten. */
SCENARIO(list_zeroed)
{
	lab_find_request(zeroed(struct lab_dev), 7);
}

/* It needs list_for_each_entry_safe(). */
DRIVER void lab_drop_failed(struct lab_dev *dev)
{
	struct lab_request *req;

	list_for_each_entry(req, &dev->pending, node) {
		if (req->status < 0) {
			list_del(&req->node);
			dev->stats.errors++;
		}
	}
}

SCENARIO(list_poison)
{
	struct lab_dev *dev = lab_new_dev();

	lab_new_request(dev);
	lab_new_request(dev)->status = -EIO;
	lab_drop_failed(dev);
}

DRIVER unsigned int lab_request_length(const struct lab_request *req, int count)
{
	const struct lab_fragment *frag = req->fragments;
	unsigned int length = 0;

	while (count--) {
		length += frag->length;
		frag = frag->next;
	}
	return length;
}

SCENARIO(past_the_end)
{
	struct lab_request *req = zeroed(struct lab_request);

	req->fragments = zeroed(struct lab_fragment);
	req->fragments->next = zeroed(struct lab_fragment);
	lab_request_length(req, 3);
}

static inline u32 ring_mask(const struct lab_ring *ring)
{
	return ring->size - 1;
}

static inline u32 ring_wrap(const struct lab_ring *ring, u32 index)
{
	return index & ring_mask(ring);
}

DRIVER u32 lab_next_rx(struct lab_queue *q, u32 index)
{
	return ring_wrap(q->rx, index + 1);
}

SCENARIO(inlined)
{
	struct lab_queue *q = lab_new_queue();

	q->rx = NULL;
	lab_next_rx(q, 4);
}

DRIVER int lab_may_send(struct lab_queue *q)
{
	if (!q->dev->link_up)
		return -ENETDOWN;
	return q->id;
}

SCENARIO(bit_field)
{
	struct lab_queue *q = lab_new_queue();

	q->dev = NULL;
	lab_may_send(q);
}

DRIVER void lab_select_page(struct lab_request *req, u16 page)
{
	req->control.page = page;
}

SCENARIO(union_member)
{
	lab_select_page(NULL, 2);
}

static struct lab_dev *default_dev;

DRIVER void lab_set_default(struct lab_dev *dev)
{
	default_dev = dev;
}

DRIVER int lab_default_irq(void)
{
	return default_dev->irq;
}

SCENARIO(global)
{
	lab_set_default(NULL);
	lab_default_irq();
}

DRIVER void lab_handle_reply(struct lab_dev *dev, u32 tag, int status)
{
	struct lab_request *req = lab_find_request(dev, tag);

	req->status = status;
	complete(&req->done);
}

SCENARIO(returned_null)
{
	lab_handle_reply(lab_new_dev(), 9, -EIO);
}

DRIVER struct lab_ring *lab_create_ring(u32 size)
{
	if (size > 4096)
		return ERR_PTR(-EINVAL);
	return zeroed(struct lab_ring);
}

/* It needs IS_ERR(). */
DRIVER int lab_resize_tx(struct lab_queue *q, u32 size)
{
	struct lab_ring *ring = lab_create_ring(size);

	if (!ring)
		return -ENOMEM;
	ring->size = size;
	q->tx = ring;
	return 0;
}

SCENARIO(returned_error)
{
	lab_resize_tx(lab_new_queue(), 8192);
}

DRIVER int lab_work_irq(struct work_struct *work)
{
	struct lab_dev *dev = container_of(work, struct lab_dev, reset_work);

	return dev->irq;
}

SCENARIO(container)
{
	lab_work_irq(NULL);
}

DRIVER bool lab_rx_pending(struct lab_dev *dev, u32 seen)
{
	return dev->admin->rx->tail != seen;
}

/* The queue is as slub_debug leaves a freed object. */
SCENARIO(freed)
{
	struct lab_dev *dev = lab_new_dev();

	memset(dev->admin, POISON_FREE, sizeof(*dev->admin));
	lab_rx_pending(dev, 0);
}

DRIVER int lab_interrupt(int irq, void *data)
{
	struct lab_queue *q = data;

	q->dropped++;
	return 1;
}

/* A bus address was registered in place of the pointer. */
SCENARIO(wild)
{
	lab_interrupt(11, (void *)0xfebd1000);
}

DRIVER void lab_open(struct lab_queue *q)
{
	atomic_inc(&q->dev->users);
}

/* Text has overrun the pointer. */
SCENARIO(overwritten)
{
	struct lab_queue *q = lab_new_queue();

	memcpy(&q->dev, "eth0-rx0", sizeof(q->dev));
	lab_open(q);
}

DRIVER void lab_quiesce(struct lab_dev *dev, struct lab_queue *q)
{
	struct lab_ring *tx = q->tx;

	set_bit(0, &dev->state);
	usleep_range(100, 200);
	tx->tail = 0;
	clear_bit(0, &dev->state);
}

SCENARIO(across_a_call)
{
	struct lab_queue *q = lab_new_queue();

	q->tx = NULL;
	lab_quiesce(q->dev, q);
}

DRIVER int lab_recover(struct lab_dev *dev)
{
	int err = dev->ops->reset(dev, true);

	if (err)
		dev->stats.errors++;
	return err;
}

SCENARIO(no_ops)
{
	lab_recover(lab_new_dev());
}

SCENARIO(call_null)
{
	static const struct lab_ops ops_without_reset;
	struct lab_dev *dev = lab_new_dev();

	dev->ops = &ops_without_reset;
	lab_recover(dev);
}

DRIVER void lab_finish(struct lab_request *req)
{
	if (req->callback)
		req->status = req->callback(req);
}

SCENARIO(call_wild)
{
	struct lab_request *req = zeroed(struct lab_request);

	req->callback = (void *)0x12345678;
	lab_finish(req);
}
