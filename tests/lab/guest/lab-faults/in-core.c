// SPDX-License-Identifier: GPL-2.0
/* Faults in the kernel's functions, which the driver hands a bad pointer. See tests/kernels/fault_labels.py. */
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/kthread.h>
#include <linux/net.h>
#include <linux/netdevice.h>
#include <linux/notifier.h>
#include <linux/platform_device.h>
#include <linux/rbtree.h>
#include <linux/skbuff.h>

#include "lab.h"

/* ---- In the function's own body ---- */

DRIVER void lab_pin_inode(struct lab_dev *dev)
{
	ihold(dev->inode);
	dev->present = 1;
}

SCENARIO(ihold)
{
	lab_pin_inode(lab_new_dev());
}

DRIVER void lab_unlink(struct lab_dev *dev)
{
	clear_nlink(dev->inode);
	dev->present = 0;
}

SCENARIO(clear_nlink)
{
	struct lab_dev *dev = lab_new_dev();

	dev->inode = zeroed(struct inode);
	dev->inode->__i_nlink = 1;
	lab_unlink(dev);
}

DRIVER void lab_set_size(struct lab_dev *dev, loff_t size)
{
	inode_set_bytes(dev->inode, size);
	dev->present = size > 0;
}

SCENARIO(set_bytes)
{
	struct lab_dev *dev = lab_new_dev();

	dev->inode = ERR_PTR(-ENOENT);
	lab_set_size(dev, 5000);
}

DRIVER void lab_close_firmware(struct lab_dev *dev)
{
	if (dev->firmware)
		fput(dev->firmware);
	dev->firmware = NULL;
}

SCENARIO(fput)
{
	struct lab_dev *dev = lab_new_dev();

	dev->firmware = ERR_PTR(-ENOENT);
	lab_close_firmware(dev);
}

DRIVER bool lab_has_firmware(const char *name)
{
	struct file *file = filp_open(name, O_RDONLY, 0);

	return vfs_llseek(file, 0, SEEK_END) > 0;
}

SCENARIO(vfs_llseek)
{
	lab_has_firmware("/no-such-firmware.bin");
}

DRIVER void lab_print_path(const struct path *path)
{
	char buffer[64];

	pr_info("lab: using %s\n", d_path(path, buffer, sizeof(buffer)));
}

SCENARIO(d_path)
{
	lab_print_path(zeroed(struct path));
}

DRIVER void lab_receive(struct lab_dev *dev, unsigned int length)
{
	skb_put(dev->rx_skb, length);
	dev->stats.rx_packets++;
}

SCENARIO(skb_put)
{
	lab_receive(lab_new_dev(), 60);
}

DRIVER void lab_link_up(struct lab_dev *dev)
{
	netif_carrier_on(dev->netdev);
	dev->link_up = 1;
}

SCENARIO(carrier_on)
{
	lab_link_up(lab_new_dev());
}

DRIVER void lab_stop_poller(struct lab_dev *dev)
{
	kthread_stop(dev->poller);
	dev->poller = NULL;
}

SCENARIO(kthread_stop)
{
	struct lab_dev *dev = lab_new_dev();

	dev->poller = ERR_PTR(-EINTR);
	lab_stop_poller(dev);
}

DRIVER int lab_probe(struct platform_device *pdev)
{
	return platform_get_resource(pdev, IORESOURCE_MEM, 0) ? 0 : -ENODEV;
}

SCENARIO(get_resource)
{
	struct platform_device *pdev = zeroed(struct platform_device);

	pdev->num_resources = 2;
	lab_probe(pdev);
}

DRIVER void lab_print_driver(struct device *dev)
{
	pr_info("lab: bound to %s\n", dev_driver_string(dev));
}

SCENARIO(driver_string)
{
	struct device *dev = zeroed(struct device);

	memset(&dev->driver, POISON_FREE, sizeof(dev->driver));
	lab_print_driver(dev);
}

DRIVER bool lab_has_mappings(struct rb_root *root)
{
	return rb_first_postorder(root);
}

SCENARIO(rb_walk)
{
	struct rb_root root = { zeroed(struct rb_node) };

	root.rb_node->rb_left = (void *)0x10000;
	lab_has_mappings(&root);
}

DRIVER bool lab_listen(struct socket *sock)
{
	return kernel_listen(sock, 8) == 0;
}

SCENARIO(kernel_listen)
{
	lab_listen(zeroed(struct socket));
}

DRIVER bool lab_notify(struct raw_notifier_head *chain, struct lab_dev *dev)
{
	return raw_notifier_call_chain(chain, 1, dev) != NOTIFY_BAD;
}

SCENARIO(notifier)
{
	static RAW_NOTIFIER_HEAD(chain);
	static struct notifier_block without_a_function;

	raw_notifier_chain_register(&chain, &without_a_function);
	lab_notify(&chain, lab_new_dev());
}

/* ---- In a helper that the kernel's function calls ---- */

DRIVER int lab_grab_inode(struct lab_dev *dev)
{
	return igrab(dev->inode) ? 0 : -ESTALE;
}

SCENARIO(igrab)
{
	lab_grab_inode(lab_new_dev());
}

DRIVER void lab_defer_rx(struct lab_dev *dev, struct sk_buff_head *backlog)
{
	skb_queue_tail(backlog, dev->rx_skb);
	dev->rx_skb = NULL;
}

SCENARIO(skb_queue_tail)
{
	struct lab_dev *dev = lab_new_dev();

	dev->rx_skb = alloc_skb(64, GFP_KERNEL);
	lab_defer_rx(dev, NULL);
}

DRIVER void lab_abort(struct lab_dev *dev, struct lab_request *req)
{
	complete(&req->done);
	dev->stats.errors++;
}

SCENARIO(complete)
{
	lab_abort(lab_new_dev(), NULL);
}

DRIVER void lab_wake_readers(struct lab_queue *q)
{
	wake_up_interruptible(&q->dev->wait);
	q->dropped = 0;
}

SCENARIO(wake_up)
{
	lab_wake_readers(zeroed(struct lab_queue));
}

DRIVER int lab_hold_parent(struct platform_device *pdev)
{
	return get_device(&pdev->dev) ? 0 : -ENODEV;
}

SCENARIO(get_device)
{
	lab_hold_parent(NULL);
}

/* ---- In a helper that the driver calls ---- */

DRIVER void lab_submit(struct lab_dev *dev, struct lab_request *req)
{
	unsigned long flags;

	spin_lock_irqsave(&dev->lock, flags);
	list_add_tail(&req->node, &dev->pending);
	spin_unlock_irqrestore(&dev->lock, flags);
}

SCENARIO(spin_lock)
{
	lab_submit(NULL, zeroed(struct lab_request));
}

DRIVER void lab_set_speed(struct lab_queue *q, unsigned int speed)
{
	mutex_lock(&q->dev->config_lock);
	q->dev->speed = speed;
	mutex_unlock(&q->dev->config_lock);
}

SCENARIO(mutex_lock)
{
	lab_set_speed(zeroed(struct lab_queue), 1000);
}

DRIVER u32 lab_first_slot(struct lab_dev *dev)
{
	u32 slot;

	down_read(&dev->table_lock);
	slot = dev->slots[0];
	up_read(&dev->table_lock);
	return slot;
}

SCENARIO(down_read)
{
	lab_first_slot(ERR_PTR(-ENODEV));
}

DRIVER void lab_put_request(struct lab_request *req)
{
	if (refcount_dec_if_one(&req->refs))
		kfree(req);
}

SCENARIO(refcount_dec)
{
	lab_put_request(NULL);
}

DRIVER void lab_dequeue(struct lab_dev *dev, struct lab_request *req)
{
	list_del(&req->node);
	atomic_dec(&dev->users);
}

SCENARIO(list_del)
{
	lab_dequeue(lab_new_dev(), NULL);
}

DRIVER int lab_set_payload(struct lab_request *req, const void *data, size_t length)
{
	if (length > sizeof(req->payload))
		return -EMSGSIZE;
	memcpy(req->payload, data, length);
	return 0;
}

SCENARIO(memcpy)
{
	lab_set_payload(NULL, "ping", 4);
}

DRIVER bool lab_is_named(struct lab_queue *q, const char *name)
{
	return strcmp(q->dev->name, name) == 0;
}

SCENARIO(strcmp)
{
	lab_is_named(zeroed(struct lab_queue), "lab0");
}

DRIVER void lab_tx_timeout(struct lab_queue *q)
{
	schedule_work(&q->dev->reset_work);
	q->dropped++;
}

SCENARIO(schedule_work)
{
	lab_tx_timeout(zeroed(struct lab_queue));
}

DRIVER int lab_arm_watchdog(struct lab_dev *dev)
{
	mod_timer(&dev->watchdog, jiffies + HZ);
	return 0;
}

SCENARIO(mod_timer)
{
	lab_arm_watchdog(NULL);
}
