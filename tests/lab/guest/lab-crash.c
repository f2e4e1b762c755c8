// SPDX-License-Identifier: GPL-2.0
/* An out-of-tree module that fills the log, and then crashes at the end of a chain of pointers that it has printed. */
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/string.h>

#define SECRET_SIZE 32

struct lab_ring {
	long size;
	long head;
	long tail;
};

struct lab_queue {
	char key[SECRET_SIZE];
	struct lab_ring *rx, *tx;
};

struct lab_port {
	char key[SECRET_SIZE];
	struct lab_queue *queue;
};

struct lab_device {
	char key[SECRET_SIZE];
	struct lab_port *port;
	long position;
};

static struct lab_device *device;
static char secret[SECRET_SIZE] = "none";
static unsigned long asked;

/* Each uses `dev` again after the fault, so it is still in a register, while the pointers behind it are not. */
static __attribute__((noipa)) void lab_read_head(struct lab_device *dev)
{
	dev->position = dev->port->queue->rx->head;
}

static __attribute__((noipa)) void lab_read_tail(struct lab_device *dev)
{
	dev->position = dev->port->queue->tx->tail;
}

static noinline void lab_warn(void)
{
	WARN(true, "lab: the link is down\n");
}

/* Gives the device a new port and queue, and leaves the old ones allocated. */
static void connect(const char *occasion)
{
	struct lab_port *port = kzalloc(sizeof(*port), GFP_KERNEL | __GFP_NOFAIL);

	port->queue = kzalloc(sizeof(*port->queue), GFP_KERNEL | __GFP_NOFAIL);
	device->port = port;
	memcpy(device->key, secret, SECRET_SIZE);
	memcpy(port->key, secret, SECRET_SIZE);
	memcpy(port->queue->key, secret, SECRET_SIZE);
	pr_info("lab: %s: dev=%#lx dev->port=%#lx dev->port->queue=%#lx\n", occasion, (long)device, (long)port,
		(long)port->queue);
}

static void print_records(int number)
{
	pr_info("lab: record %d begins,", number);
	pr_cont(" goes on");
	pr_cont(" and ends\n");
	pr_notice("lab: record %d has three lines\n  the second%*s.\n  the third\n", number, number % 200, "");
}

static int set_action(const char *action, const struct kernel_param *param)
{
	int i;

	if (sysfs_streq(action, "flood")) {
		for (i = 0; i < 1000; i++)
			print_records(i);
	} else if (sysfs_streq(action, "warn")) {
		print_records(0);
		lab_warn();
	} else if (sysfs_streq(action, "head")) {
		connect("head");
		kernel_param_unlock(THIS_MODULE); /* The oops would leave it locked against the next action. */
		lab_read_head(device);
	} else if (sysfs_streq(action, "tail")) {
		connect("tail");
		lab_read_tail(device);
	} else {
		return -EINVAL;
	}
	return 0;
}

static int set_symbol(const char *address, const struct kernel_param *param)
{
	return kstrtoul(address, 16, &asked);
}

static int get_symbol(char *buffer, const struct kernel_param *param)
{
	return sprintf(buffer, "%#lx\t%pS\n", asked, (void *)asked);
}

static int __init lab_crash_init(void)
{
	device = kzalloc(sizeof(*device), GFP_KERNEL);
	return device ? 0 : -ENOMEM;
}

static const struct kernel_param_ops action_ops = { .set = set_action };
static const struct kernel_param_ops symbol_ops = { .set = set_symbol, .get = get_symbol };
module_param_cb(action, &action_ops, NULL, 0200);
module_param_cb(symbol, &symbol_ops, NULL, 0600);
module_param_string(secret, secret, SECRET_SIZE, 0);
module_init(lab_crash_init);
MODULE_DESCRIPTION("ksym test module");
MODULE_LICENSE("GPL");
