// SPDX-License-Identifier: GPL-2.0
/* A second driver, with faults in its own code and in the kernel. tests/kernels/fault_labels.py has the truth. */
#include <linux/dcache.h>
#include <linux/device.h>
#include <linux/hrtimer.h>
#include <linux/io.h>
#include <linux/netdevice.h>
#include <linux/scatterlist.h>
#include <linux/sched/mm.h>
#include <linux/seq_file.h>
#include <linux/skbuff.h>
#include <linux/xarray.h>
/* The test takes the layout of struct hrtimer_clock_base from this module. */
#if __has_include(<linux/hrtimer_bases.h>)
#include <linux/hrtimer_bases.h>
#endif

#include "lab.h"

struct uart_regs {
	u32 data;
	u32 status;
	u32 control;
};

struct uart_fifo {
	u8 *bytes;
	u16 size;
	u16 level;
};

struct uart_limits {
	u64 slowest;
	u64 fastest;
};

struct uart_config {
	const char *label;
	u32 clock;
	struct uart_limits limits;
};

struct uart_peer {
	unsigned long last_seen;
	int id;
};

struct uart_session {
	u64 bytes;
	u32 key;
	struct hlist_node link;
};

struct uart_rates {
	unsigned int count;
	unsigned int base;
	u32 rates[];
};

struct uart_line {
	struct device *dev;
	struct uart_regs __iomem *regs;
	unsigned int baud;
	int open_count;
	struct uart_fifo *rx_fifo;
	struct uart_fifo *tx_fifo;
	const struct uart_config *config;
	struct uart_peer *peer;
	struct {
		u32 mode;
		s16 gain[4];
	} channels[4];
	struct hlist_head sessions[8];
	DECLARE_BITMAP(used_tags, 256);
	struct xarray transfers;
	struct hrtimer idle_timer;
	struct dentry *debug_dir;
	wait_queue_head_t drained;
	struct wait_queue_entry *waiter;
};

/* ---- In the driver ---- */

DRIVER ssize_t uart_baud_show(struct device *dev, char *buf)
{
	struct uart_line *line = dev_get_drvdata(dev);

	return sprintf(buf, "%u\n", line->baud);
}

/* The attribute is read before dev_set_drvdata(). */
SCENARIO(no_drvdata)
{
	char buf[16];

	uart_baud_show(zeroed(struct device), buf);
}

DRIVER int uart_set_gain(struct uart_line *line, unsigned int channel, unsigned int band, s16 gain)
{
	if (channel >= 4 || band >= 4)
		return -EINVAL;
	line->channels[channel].gain[band] = gain;
	return 0;
}

SCENARIO(two_indexes)
{
	uart_set_gain(NULL, 2, 1, -6);
}

DRIVER bool uart_is_idle(struct uart_line *line, bool transmit)
{
	const struct uart_fifo *fifo = transmit ? line->tx_fifo : line->rx_fifo;

	return fifo->level == 0;
}

SCENARIO(either_pointer)
{
	struct uart_line *line = zeroed(struct uart_line);

	line->rx_fifo = zeroed(struct uart_fifo);
	uart_is_idle(line, true);
}

DRIVER u64 uart_session_bytes(struct uart_line *line, u32 key)
{
	struct uart_session *session;

	hlist_for_each_entry(session, &line->sessions[key % 8], link)
		if (session->key == key)
			return session->bytes;
	return 0;
}

/* The first session's link was never set. */
SCENARIO(hash_chain)
{
	struct uart_line *line = zeroed(struct uart_line);
	struct uart_session *session = zeroed(struct uart_session);

	memset(session, POISON_INUSE, sizeof(*session));
	line->sessions[3].first = &session->link;
	uart_session_bytes(line, 11);
}

DRIVER void uart_get_limits(const struct uart_line *line, struct uart_limits *limits)
{
	*limits = line->config->limits;
}

SCENARIO(struct_copy)
{
	struct uart_limits limits;

	uart_get_limits(zeroed(struct uart_line), &limits);
}

DRIVER void uart_enable(struct uart_line *line)
{
	writel(line->baud << 8 | 1, &line->regs->control);
}

/* devm_ioremap_resource() failed. */
SCENARIO(unmapped_regs)
{
	struct uart_line *line = zeroed(struct uart_line);

	line->regs = IOMEM_ERR_PTR(-EBUSY);
	uart_enable(line);
}

DRIVER int uart_load_rates(struct uart_line *line, struct uart_rates **rates)
{
	*rates = line->config ? kzalloc(struct_size(*rates, rates, 16), GFP_KERNEL) : NULL;
	return *rates ? 0 : -ENODATA;
}

DRIVER void uart_pick_rate(struct uart_line *line, unsigned int choice)
{
	struct uart_rates *table;

	uart_load_rates(line, &table);
	line->baud = table->rates[choice];
}

SCENARIO(out_parameter)
{
	uart_pick_rate(zeroed(struct uart_line), 6);
}

static struct uart_line *lines[8];

DRIVER void uart_register(struct uart_line *line, unsigned int minor)
{
	lines[minor] = line;
}

DRIVER int uart_open(unsigned int minor)
{
	if (minor >= ARRAY_SIZE(lines))
		return -ENXIO;
	return lines[minor]->open_count++ ? -EBUSY : 0;
}

SCENARIO(global_table)
{
	uart_register(zeroed(struct uart_line), 0);
	uart_open(3);
}

static int uart_flush(struct uart_line *line)
{
	line->rx_fifo->level = 0;
	return 0;
}

static int uart_hang_up(struct uart_line *line)
{
	line->peer = NULL;
	return 0;
}

static const struct uart_command {
	const char *name;
	int (*handler)(struct uart_line *line);
} commands[] = { { "flush", uart_flush }, { "break" }, { "hang up", uart_hang_up } };

DRIVER int uart_ioctl(struct uart_line *line, unsigned int number)
{
	const struct uart_command *command;
	int err;

	if (number >= ARRAY_SIZE(commands))
		return -ENOTTY;
	command = &commands[number];
	err = command->handler(line);
	if (err)
		pr_err("uart: %s failed\n", command->name);
	return err;
}

SCENARIO(handler_table)
{
	uart_ioctl(zeroed(struct uart_line), 1);
}

DRIVER int uart_ping(struct uart_line *line)
{
	struct uart_peer *peer = line->peer;

	if (!peer) {
		pr_err("uart: peer %d is gone\n", peer->id);
		return -ENOTCONN;
	}
	peer->last_seen = jiffies;
	return 0;
}

SCENARIO(error_message)
{
	uart_ping(zeroed(struct uart_line));
}

/* ---- In the kernel ---- */

DRIVER unsigned long uart_user_pages(struct task_struct *task)
{
	struct mm_struct *mm = get_task_mm(task);
	unsigned long pages = mm ? mm->total_vm : 0;

	mmput(mm);
	return pages;
}

SCENARIO(mmput)
{
	uart_user_pages(current);
}

DRIVER bool uart_fits_dma(struct scatterlist *list)
{
	return sg_nents(list) <= 4;
}

SCENARIO(sg_nents)
{
	struct scatterlist list[2];

	sg_init_table(list, 2);
	sg_chain(list, 2, (struct scatterlist *)0x7f000000);
	uart_fits_dma(list);
}

DRIVER void uart_shut_down(struct uart_line *line)
{
	hrtimer_cancel(&line->idle_timer);
	line->open_count = 0;
}

/* The timer was never initialised. */
SCENARIO(hrtimer_cancel)
{
	uart_shut_down(zeroed(struct uart_line));
}

DRIVER int uart_show_state(struct seq_file *out, struct uart_line *line)
{
	seq_putc(out, line->open_count ? 'O' : '-');
	return 0;
}

SCENARIO(seq_putc)
{
	uart_show_state(NULL, zeroed(struct uart_line));
}

DRIVER int uart_drop_frame(struct sk_buff *skb)
{
	kfree_skb(skb);
	return NET_RX_DROP;
}

SCENARIO(destructor)
{
	struct sk_buff *skb = alloc_skb(64, GFP_KERNEL | __GFP_NOFAIL);

	skb->destructor = (void *)0x40;
	uart_drop_frame(skb);
}

DRIVER int uart_add_fifo(struct uart_line *line)
{
	line->rx_fifo = devm_kzalloc(line->dev, sizeof(*line->rx_fifo), GFP_KERNEL);
	return line->rx_fifo ? 0 : -ENOMEM;
}

SCENARIO(devm_kzalloc)
{
	uart_add_fifo(zeroed(struct uart_line));
}

DRIVER void uart_end_transfer(struct uart_line *line, unsigned long tag)
{
	kfree(xa_erase(&line->transfers, tag));
}

SCENARIO(xa_erase)
{
	uart_end_transfer(NULL, 5);
}

DRIVER struct dentry *uart_debug_dir(struct uart_line *line)
{
	return dget(line->debug_dir);
}

/* As debugfs_create_dir() returns it where there is no debugfs. */
SCENARIO(dget)
{
	struct uart_line *line = zeroed(struct uart_line);

	line->debug_dir = ERR_PTR(-ENODEV);
	uart_debug_dir(line);
}

DRIVER int uart_free_tag(struct uart_line *line)
{
	unsigned long tag = find_first_zero_bit(line->used_tags, 256);

	return tag < 256 ? tag : -EAGAIN;
}

SCENARIO(find_bit)
{
	uart_free_tag(ERR_PTR(-ENOMEM));
}

DRIVER void uart_stop_waiting(struct uart_line *line)
{
	remove_wait_queue(&line->drained, line->waiter);
	line->waiter = NULL;
}

SCENARIO(remove_waiter)
{
	struct uart_line *line = zeroed(struct uart_line);

	init_waitqueue_head(&line->drained);
	uart_stop_waiting(line);
}
