/* SPDX-License-Identifier: GPL-2.0 */
/* A made-up driver's types, and the way to declare a scenario: a function that sets off one of its bugs. */
#ifndef LAB_H
#define LAB_H

#include <linux/completion.h>
#include <linux/list.h>
#include <linux/moduleparam.h>
#include <linux/mutex.h>
#include <linux/refcount.h>
#include <linux/rwsem.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/timer.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#define LAB_QUEUES 4

struct lab_dev;

struct lab_desc {
	u64 address;
	u32 length;
	u16 flags;
	u16 id;
};

struct lab_ring {
	struct lab_desc *desc;
	u64 dma;
	u32 size;
	u32 head;
	u32 tail;
};

struct lab_queue {
	struct lab_dev *dev;
	int id;
	struct lab_ring *rx;
	struct lab_ring *tx;
	unsigned long dropped;
};

struct lab_fragment {
	struct lab_fragment *next;
	void *data;
	unsigned int length;
};

struct lab_request {
	u32 tag;
	int status;
	struct list_head node;
	refcount_t refs;
	union {
		struct {
			u64 sector;
			u64 count;
		} io;
		struct {
			u16 opcode;
			u16 page;
			u32 argument;
		} control;
	};
	struct lab_fragment *fragments;
	int (*callback)(struct lab_request *req);
	struct completion done;
	u8 payload[96];
};

struct lab_ops {
	int (*start)(struct lab_dev *dev);
	void (*stop)(struct lab_dev *dev);
	int (*reset)(struct lab_dev *dev, bool hard);
};

struct lab_dev {
	const struct lab_ops *ops;
	int irq;
	unsigned int present : 1, suspended : 1, speed : 14, link_up : 1;
	char name[16];
	spinlock_t lock;
	atomic_t users;
	unsigned long state;
	struct lab_queue *admin;
	struct lab_queue *queues[LAB_QUEUES];
	u32 slots[8];
	struct {
		u64 rx_packets;
		u64 rx_bytes;
		u64 errors;
	} stats;
	struct list_head pending;
	struct mutex config_lock;
	struct rw_semaphore table_lock;
	wait_queue_head_t wait;
	struct work_struct reset_work;
	struct timer_list watchdog;
	struct inode *inode;
	struct file *firmware;
	struct sk_buff *rx_skb;
	struct net_device *netdev;
	struct task_struct *poller;
};

/* A driver's function, compiled as if its callers were in another file, where their arguments are not known. */
#define DRIVER static __attribute__((noipa))

#define zeroed(type) ((type *)kzalloc(sizeof(type), GFP_KERNEL | __GFP_NOFAIL))

struct lab_scenario {
	const char *name;
	void (*run)(void);
};

extern const struct kernel_param_ops lab_scenario_ops;

/* Writing to the module's parameter of this name runs the body, in a new thread of this name. */
#define SCENARIO(name)                                                      \
	static_assert(sizeof(#name) <= TASK_COMM_LEN);                      \
	static void run_##name(void);                                       \
	static struct lab_scenario scenario_##name = { #name, run_##name }; \
	module_param_cb(name, &lab_scenario_ops, &scenario_##name, 0200);   \
	static void run_##name(void)

/* Sound objects, for a scenario to spoil. They are never freed. */
struct lab_dev *lab_new_dev(void);
struct lab_queue *lab_new_queue(void);
struct lab_request *lab_new_request(struct lab_dev *dev);

#endif
