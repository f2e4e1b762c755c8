"""What is true of each scenario of tests/lab/guest/lab-faults.

These are model-labelled: they were read from the module's and the kernel's source, and never from ksym's output.
A pointer and its member are those of the outermost function and struct. Two spellings are listed in these cases:

  variable  The function copied the pointer into a variable, or an inlined helper took it as a parameter. Both that name
            and what it was copied from are the pointer.
  argument  A function of the kernel has its own name for the very pointer and struct that the driver passed.
  index     The source has a variable for an index, whose value is known too.
  path      The caller named a member, and the helper a member of that.
  order     The source touches several members, in the compiler's order. Only that at the reported address counts.
"""
from collections import namedtuple

NULL = 0
LIST_POISON1 = 0xdead000000000100
POISON_FREE = 0x6b6b6b6b6b6b6b6b
POISON_INUSE = 0x5a5a5a5a5a5a5a5a
ENOENT, EINTR, ENOMEM, EBUSY, ENODEV, EINVAL = 2, 4, 12, 16, 19, 22
# An addition in memory or an atomic operation is a read, a write or both, as the processor has it.
READ, WRITE, UPDATE, EXECUTE = {"read"}, {"write"}, {"read", "write"}, {"execute"}

# `pointers` and `members` are lists of words. The pointer is `value`, or container_of() it if that is the address of
# the member `within`. `element` indexes the array that it points to. `inner` lists what helpers call the address: true,
# but not outermost.
Fault = namedtuple("Fault", "access value pointers struct members within element inner", defaults=(None, 0, ""))

IN_DRIVER = {
    "chain": Fault(READ, NULL, "q->tx", "lab_ring", "tail"),
    "two_on_a_line": Fault(READ, NULL, "q->rx", "lab_ring", "head"),
    "chain_middle": Fault(READ, NULL, "dev->admin", "lab_queue", "tx"),
    "chain_end": Fault(WRITE, NULL, "dev->admin->tx", "lab_ring", "head"),
    "argument": Fault(WRITE, NULL, "req", "lab_request", "status"),
    "nested_add": Fault(UPDATE, NULL, "q->dev", "lab_dev", "stats.rx_bytes"),
    "array_member": Fault(READ, NULL, "dev", "lab_dev", "slots[5] slots[slot]"),  # index
    "array_pointer": Fault(WRITE, NULL, "ring->desc", "lab_desc", "length", element=3),
    "array_loop": Fault(READ, NULL, "dev->queues[i] dev->queues[2]", "lab_queue", "dropped"),  # index
    "list_zeroed": Fault(READ, NULL, "req", "lab_request", "tag", within="node"),
    "list_poison": Fault(READ, LIST_POISON1, "req", "lab_request", "status", within="node"),
    "past_the_end": Fault(READ, NULL, "frag", "lab_fragment", "length next"),  # order
    "inlined": Fault(READ, NULL, "q->rx ring", "lab_ring", "size"),  # variable
    "bit_field": Fault(READ, NULL, "q->dev", "lab_dev", "link_up"),
    "union_member": Fault(WRITE, NULL, "req", "lab_request", "control.page"),
    "global": Fault(READ, NULL, "default_dev", "lab_dev", "irq"),
    "returned_null": Fault(WRITE, NULL, "req", "lab_request", "status"),
    "returned_error": Fault(WRITE, -EINVAL, "ring", "lab_ring", "size"),
    "container": Fault(READ, NULL, "dev", "lab_dev", "irq", within="reset_work"),
    "freed": Fault(READ, POISON_FREE, "dev->admin->rx", "lab_ring", "tail"),
    "wild": Fault(UPDATE, 0xfebd1000, "q", "lab_queue", "dropped", inner="data"),
    "overwritten": Fault(UPDATE, int.from_bytes(b"eth0-rx0", "little"), "q->dev", "lab_dev",
                         "users users.counter", inner="v"),  # path
    "across_a_call": Fault(WRITE, NULL, "tx q->tx", "lab_ring", "tail"),  # variable
    "no_ops": Fault(READ, NULL, "dev->ops", "lab_ops", "reset"),
    "call_null": Fault(EXECUTE, NULL, "dev->ops->reset", "lab_ops", "reset"),
    "call_wild": Fault(EXECUTE, 0x12345678, "req->callback", "lab_request", "callback"),

    "no_drvdata": Fault(READ, NULL, "line dev->driver_data", "uart_line", "baud"),  # variable
    "two_indexes": Fault(WRITE, NULL, "line", "uart_line",
                         "channels[2].gain[1] channels[channel].gain[band]"),  # index
    "either_pointer": Fault(READ, NULL, "fifo line->tx_fifo", "uart_fifo", "level"),  # variable
    "hash_chain": Fault(READ, POISON_INUSE, "session", "uart_session", "key", within="link"),
    "struct_copy": Fault(READ, NULL, "line->config", "uart_config",
                         "limits limits.slowest limits.fastest"),  # path, order
    "unmapped_regs": Fault(WRITE, -EBUSY, "line->regs", "uart_regs", "control", inner="addr ptr"),
    "out_parameter": Fault(READ, NULL, "table", "uart_rates", "rates[6] rates[choice]"),  # index
    "global_table": Fault(UPDATE, NULL, "lines[minor] lines[3]", "uart_line", "open_count"),  # index
    "handler_table": Fault(EXECUTE, NULL, "command->handler commands[number].handler commands[1].handler",
                           "uart_command", "handler"),  # variable, index
    "error_message": Fault(READ, NULL, "peer line->peer", "uart_peer", "id"),  # variable
}

IN_CORE = {
    "ihold": Fault(UPDATE, NULL, "inode dev->inode", "inode", "i_count i_count.counter", inner="v"),  # argument, path
    "clear_nlink": Fault(UPDATE, NULL, "inode->i_sb dev->inode->i_sb", "super_block",
                         "s_remove_count s_remove_count.counter", inner="v"),  # argument, path
    "set_bytes": Fault(WRITE, -ENOENT, "inode dev->inode", "inode", "i_blocks i_bytes"),  # argument, order
    # Linux 7.3 has f_ref in place of f_count.
    "fput": Fault(UPDATE, -ENOENT, "file dev->firmware", "file",
                  "f_count f_count.counter f_ref f_ref.refcnt", inner="v ref"),  # argument, path
    "vfs_llseek": Fault(READ, -ENOENT, "file", "file", "f_mode"),
    "d_path": Fault(READ, NULL, "path->dentry", "dentry", "d_op"),
    "skb_put": Fault(READ, NULL, "skb dev->rx_skb", "sk_buff", "tail head data_len len end"),  # argument, order
    # Linux 7.3 looks at proto_down first.
    "carrier_on": Fault(UPDATE, NULL, "dev dev->netdev", "net_device", "state proto_down",
                        inner="addr p v"),  # argument
    "kthread_stop": Fault(UPDATE, -EINTR, "k t dev->poller", "task_struct",
                          "usage usage.refs", inner="r v"),  # argument, variable, path
    "get_resource": Fault(READ, NULL, "r res dev->resource pdev->resource", "resource", "flags"),  # variable, argument
    "driver_string": Fault(READ, POISON_FREE, "drv dev->driver", "device_driver", "name"),  # variable
    "rb_walk": Fault(READ, 0x10000, "node", "rb_node", "rb_left"),
    "kernel_listen": Fault(READ, NULL, "sock->ops", "proto_ops", "listen"),
    "notifier": Fault(EXECUTE, NULL, "nb->notifier_call", "notifier_block", "notifier_call"),

    # Linux 7.3 tries the count before the lock.
    "igrab": Fault(UPDATE, NULL, "inode dev->inode", "inode", "i_lock i_count i_count.counter",
                   inner="lock v"),  # argument
    "skb_queue_tail": Fault(UPDATE, NULL, "list backlog", "sk_buff_head", "lock", inner="lock v"),  # argument
    "complete": Fault(UPDATE, NULL, "req", "lab_request", "done done.wait.lock", inner="x lock v"),  # path
    "wake_up": Fault(UPDATE, NULL, "q->dev", "lab_dev", "wait wait.lock", inner="wq_head lock v"),  # path
    # The address of a NULL pdev's member passes the checks for NULL.
    "get_device": Fault(READ, NULL, "pdev", "platform_device", "dev dev.kobj dev.kobj.state_initialized",
                        inner="dev kobj"),  # path

    "spin_lock": Fault(UPDATE, NULL, "dev", "lab_dev", "lock", inner="lock v"),
    "mutex_lock": Fault(UPDATE, NULL, "q->dev", "lab_dev", "config_lock config_lock.owner", inner="lock v"),  # path
    "down_read": Fault(UPDATE, -ENODEV, "dev", "lab_dev", "table_lock table_lock.count", inner="sem v"),  # path
    "refcount_dec": Fault(UPDATE, NULL, "req", "lab_request", "refs refs.refs", inner="r v"),  # path
    "list_del": Fault(READ, NULL, "req", "lab_request", "node node.next node.prev", inner="entry"),  # path, order
    "memcpy": Fault(WRITE, NULL, "req", "lab_request", "payload payload[0]"),  # path
    "strcmp": Fault(READ, NULL, "q->dev", "lab_dev", "name name[0]", inner="cs"),  # path
    "schedule_work": Fault(UPDATE, NULL, "q->dev", "lab_dev", "reset_work reset_work.data",
                           inner="work addr p v"),  # path
    "mod_timer": Fault(READ, NULL, "dev", "lab_dev", "watchdog watchdog.entry watchdog.entry.pprev watchdog.function",
                       inner="timer h"),  # path, order

    "mmput": Fault(UPDATE, NULL, "mm", "mm_struct", "mm_users mm_users.counter", inner="v"),  # path
    "sg_nents": Fault(READ, 0x7f000000, "sg", "scatterlist", "page_link"),
    "hrtimer_cancel": Fault(READ, NULL, "base timer->base line->idle_timer.base", "hrtimer_clock_base",
                            "seq seq.seqcount seq.seqcount.sequence", inner="s"),  # variable, argument, path
    "seq_putc": Fault(READ, NULL, "m out", "seq_file", "count size"),  # argument, order
    "destructor": Fault(EXECUTE, 0x40, "skb->destructor", "sk_buff", "destructor"),
    "devm_kzalloc": Fault(READ, NULL, "dev line->dev", "device", "numa_node"),  # argument
    "xa_erase": Fault(UPDATE, NULL, "line", "uart_line", "transfers transfers.xa_lock", inner="xa lock v"),  # path
    "dget": Fault(READ, -ENODEV, "line->debug_dir dentry", "dentry", "d_lockref d_lockref.lock_count",
                  inner="lockref"),  # variable, path
    "find_bit": Fault(READ, -ENOMEM, "line", "uart_line", "used_tags used_tags[0]", inner="addr"),  # path
    "remove_waiter": Fault(READ, NULL, "wq_entry line->waiter", "wait_queue_entry", "entry entry.next entry.prev",
                           inner="entry"),  # argument, path, order
}

FAULTS = IN_DRIVER | IN_CORE

# The other reports. A title must name the `function`, and hold the `words`.
Report = namedtuple("Report", "kind function count words", defaults=(1, ""))

REPORTS = {
    "hung_task": Report("hung-task", "lab_wait_for_reply"),
    "warn_on": Report("warning", "lab_check_irq", count=3),
    "warn_message": Report("warning", "lab_check_ring"),
    "bug_on": Report("bug", "lab_check_present"),
    "deleted_twice": Report("list-corruption", "lab_retire"),
    "get_after_put": Report("refcount", "lab_get_request"),
    "sleep_atomic": Report("scheduling-while-atomic", "lab_sleep_locked"),
    "red_zone": Report("slab-corruption", "lab_use_name"),
    "use_after_free": Report("kfence", "lab_ring_head", words="use-after-free"),
    "soft_lockup": Report("soft-lockup", "lab_poll_forever"),
    "panic": Report("panic", None, words="lab: the firmware is gone"),
}
