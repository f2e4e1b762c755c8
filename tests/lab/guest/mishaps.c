// SPDX-License-Identifier: GPL-2.0
/* Sets off one kind of report for each word that is written to its parameter. */
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/list.h>
#include <linux/module.h>
#include <linux/refcount.h>
#include <linux/slab.h>
#include <linux/timer.h>

static void (*volatile no_callback)(void);
static long *volatile bad_pointer;
static struct mutex *volatile no_mutex;
static volatile int sink, past_the_end = 4;
static int table[4];
static DEFINE_MUTEX(held_mutex);
static DEFINE_SPINLOCK(held_lock);

#define MISHAP(name) static noinline void mishap_##name(void)

MISHAP(warn) { WARN_ON(!sink); }
MISHAP(message) { WARN(!sink, "the queue has %d entries\n", past_the_end++); }
MISHAP(null) { bad_pointer = NULL; bad_pointer[3] = 1; }
MISHAP(wild) { bad_pointer = (long *)0x6b6b6b6b6b6b6b6b; sink = *bad_pointer; }
MISHAP(call) { no_callback(); sink = 0; }
MISHAP(lock) { mutex_lock(no_mutex); sink = 0; }
MISHAP(bug) { BUG_ON(!sink); }
MISHAP(index) { past_the_end = 4; sink = !!table[past_the_end] && 0; table[1] = sink; }
MISHAP(hang) { mutex_lock(&held_mutex); mutex_unlock(&held_mutex); }
MISHAP(atomic) { spin_lock(&held_lock); preempt_disable(); msleep(1); spin_unlock(&held_lock); }

MISHAP(refcount)
{
	static refcount_t count = REFCOUNT_INIT(0);

	refcount_inc(&count);
	sink = 0;
}

MISHAP(list)
{
	static LIST_HEAD(head);
	static struct list_head entry;

	list_add(&entry, &head);
	list_del(&entry);
	barrier();
	list_del(&entry);
}

MISHAP(redzone)
{
	char *volatile object = kmalloc(32, GFP_KERNEL);

	object[32] = 1;
	kfree(object);
	sink = 0;
}

/* Until KFENCE happens to guard one. */
MISHAP(freed)
{
	int i;

	for (i = 0; i < 1000000 && !test_taint(TAINT_BAD_PAGE); i++) {
		char *volatile object;

		object = kmalloc(100, GFP_KERNEL);
		kfree(object);
		sink = READ_ONCE(object[8]) && 0;
	}
}

MISHAP(spin)
{
	int i;
	u64 end = ktime_get_ns() + 14 * NSEC_PER_SEC;

	preempt_disable();
	while (ktime_get_ns() < end)
		for (i = 0; i < 1000000; i++)
			cpu_relax();
	preempt_enable();
}

MISHAP(recurse)
{
	volatile char room[400];

	room[0] = 0;
	if (!sink)
		mishap_recurse();
	sink = room[0];
}

static void mishap_fire(struct timer_list *timer) { sink = 0; }

/* The timer outlives the module. */
MISHAP(timer)
{
	struct timer_list *timer = kzalloc(sizeof(*timer), GFP_KERNEL);

	timer_setup(timer, mishap_fire, 0);
	mod_timer(timer, jiffies + 5 * HZ);
}

#define ENTRY_OF(name) { #name, mishap_##name }
static const struct mishap {
	const char *name;
	void (*run)(void);
} mishaps[] = {
	ENTRY_OF(warn), ENTRY_OF(message), ENTRY_OF(null), ENTRY_OF(wild), ENTRY_OF(call),
	ENTRY_OF(lock), ENTRY_OF(bug), ENTRY_OF(index), ENTRY_OF(hang), ENTRY_OF(atomic),
	ENTRY_OF(refcount), ENTRY_OF(list), ENTRY_OF(redzone), ENTRY_OF(freed), ENTRY_OF(spin),
	ENTRY_OF(recurse), ENTRY_OF(timer),
};

static int run_mishap(void *data)
{
	((const struct mishap *)data)->run();
	return 0;
}

/* Each runs in a thread of its name, which an oops may kill. */
static int set_action(const char *action, const struct kernel_param *param)
{
	int i;

	if (sysfs_streq(action, "hold"))
		mutex_lock(&held_mutex);
	if (sysfs_streq(action, "release"))
		mutex_unlock(&held_mutex);
	for (i = 0; i < ARRAY_SIZE(mishaps); i++)
		if (sysfs_streq(action, mishaps[i].name))
			kthread_run(run_mishap, (void *)&mishaps[i], "%s", mishaps[i].name);
	return 0;
}

static const struct kernel_param_ops action_ops = { .set = set_action };
module_param_cb(action, &action_ops, NULL, 0200);
MODULE_DESCRIPTION("ksym test module");
MODULE_LICENSE("GPL");
