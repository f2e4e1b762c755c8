// SPDX-License-Identifier: GPL-2.0
/* Runs each scenario in a thread of its own, so that the kernel outlives it. */
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/sched/task.h>

#include "lab.h"

static struct lab_ring *new_ring(void)
{
	struct lab_ring *ring = zeroed(struct lab_ring);

	ring->size = 16;
	ring->head = 3;
	ring->desc = kcalloc(ring->size, sizeof(*ring->desc), GFP_KERNEL | __GFP_NOFAIL);
	return ring;
}

static struct lab_queue *new_queue(struct lab_dev *dev)
{
	struct lab_queue *q = zeroed(struct lab_queue);

	q->dev = dev;
	q->rx = new_ring();
	q->tx = new_ring();
	return q;
}

struct lab_dev *lab_new_dev(void)
{
	struct lab_dev *dev = zeroed(struct lab_dev);
	int i;

	dev->admin = new_queue(dev);
	for (i = 0; i < LAB_QUEUES; i++)
		dev->queues[i] = new_queue(dev);
	spin_lock_init(&dev->lock);
	mutex_init(&dev->config_lock);
	INIT_LIST_HEAD(&dev->pending);
	return dev;
}

struct lab_queue *lab_new_queue(void)
{
	return lab_new_dev()->admin;
}

struct lab_request *lab_new_request(struct lab_dev *dev)
{
	struct lab_request *req = zeroed(struct lab_request);

	refcount_set(&req->refs, 1);
	init_completion(&req->done);
	list_add_tail(&req->node, &dev->pending);
	return req;
}

static int scenario_thread(void *data)
{
	const struct lab_scenario *scenario = data;

	scenario->run();
	return 0;
}

/* The write lasts until the thread has ended, unless it is of "nowait". */
static int start_scenario(const char *value, const struct kernel_param *param)
{
	struct lab_scenario *scenario = param->arg;
	struct task_struct *task = kthread_create(scenario_thread, scenario, "%s", scenario->name);

	if (IS_ERR(task))
		return PTR_ERR(task);
	get_task_struct(task);
	wake_up_process(task);
	while (!sysfs_streq(value, "nowait") && !READ_ONCE(task->exit_state))
		msleep(10);
	put_task_struct(task);
	return 0;
}

const struct kernel_param_ops lab_scenario_ops = { .set = start_scenario };

MODULE_DESCRIPTION("ksym test module: a driver full of bugs");
MODULE_LICENSE("GPL");
