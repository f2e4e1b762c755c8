"""Logs that hold reports: real ones from the lab, excerpts of public ones, and a way to make more."""
import lzma
import re

import harness


def lab_log(name):
    """The console of a boot by tests/lab/mishaps or tests/lab/provoke."""
    return lzma.decompress((harness.LAB / f"reports/{name}.log.xz").read_bytes()).decode()


def lab_logs():
    return sorted(path.name.removesuffix(".log.xz") for path in (harness.LAB / "reports").iterdir())


def part(log, start, end="end trace"):
    """From the first line that holds `start` to the next that holds `end`."""
    return re.search(rf"(?m)^.*{re.escape(start)}(?s:.*?){re.escape(end)}.*\n", log)[0]


def messages(log):
    return [re.sub(r"^\[[ \d.]+\] ", "", line) for line in log.splitlines()]


def timed(log):
    """Each line a microsecond after the last."""
    return "".join(f"[   12.{i:06}] {line}\n" for i, line in enumerate(log.splitlines()))


def task(pid=7, comm="sh", cpu=0, taints="Not tainted"):
    return f"CPU: {cpu} UID: 0 PID: {pid} Comm: {comm} {taints} 6.12.0-test #1\n"


def trace(*functions):
    return "Call Trace:\n" + "".join(f" {name}+0x10/0x80\n" for name in functions)


# Shortened. Each names where it was published.
PUBLIC = {
    # github.com/ThinkParQ/beegfs/issues/108
    "kasan": """\
[  146.752369] BUG: KASAN: slab-use-after-free in __mutex_lock+0x1ccd/0x25c0
[  146.753052] Read of size 4 at addr ff110001148d0034 by task venom-agent/1101
[  146.862966] Tainted: [D]=DIE, [O]=OOT_MODULE
[  146.863004] Call Trace:
[  146.863015]  <TASK>
[  146.863029]  dump_stack_lvl+0xc6/0x120
[  146.863072]  print_report+0xce/0x660
[  146.863118]  ? __mutex_lock+0x1ccd/0x25c0
[  146.863300]  kasan_report+0xe0/0x110
[  146.863409]  __mutex_lock+0x1ccd/0x25c0
[  146.863495]  ? FhgfsInode_referenceHandle+0x1c4/0x16a0 [beegfs]
""",
    # github.com/google/syzkaller, pkg/report/testdata/linux/report/700
    "kmsan": """\
[  897.210960][ T1083] BUG: KMSAN: uninit-value in virtqueue_add+0x20e2/0x60f0
[  897.218269][ T1083]  virtqueue_add+0x20e2/0x60f0
[  897.254274][T12093] 8021q: adding VLAN 0 to HW filter on device bond3
[  897.256473][ T1083]  blk_mq_sched_dispatch_requests+0x15d/0x2c0
[  897.295857][ T1083] Uninit was created at:
[  897.300327][ T1083]  __alloc_pages+0x9a4/0xe00
[  897.426466][ T1083] CPU: 1 PID: 1083 Comm: kworker/1:1H Not tainted 6.4.0-syzkaller-g257152fe29be #0
""",
    # Dae R. Jeong on the Linux kernel's mailing list, 27 March 2023, as a reply quotes it
    "shadow": """\
> general protection fault, probably for non-canonical address 0xdffffc0000000019: 0000 [#1] PREEMPT SMP KASAN
> KASAN: null-ptr-deref in range [0x00000000000000c8-0x00000000000000cf]
> RIP: 0010:__lock_acquire+0xf3/0x5e00 kernel/locking/lockdep.c:4926
> Call Trace:
>  lock_acquire+0x1a4/0x4a0 kernel/locking/lockdep.c:5672
>  __raw_spin_lock_irqsave include/linux/spinlock_api_smp.h:110 [inline]
>  _raw_spin_lock_irqsave+0xb3/0x100 kernel/locking/spinlock.c:162
>  add_wait_queue+0x3d/0x260 kernel/sched/wait.c:22
""",
    # syzbot's report 90fcab4d88cffed6d0d8
    "syzbot": """\
------------[ cut here ]------------
WARNING: mm/vmscan.c:5049 at lru_gen_shrink_lruvec mm/vmscan.c:5049 [inline], CPU#1: syz.0.6406/391
WARNING: mm/vmscan.c:5049 at shrink_lruvec+0x253b/0x2b50 mm/vmscan.c:5818, CPU#1: syz.0.6406/391
Modules linked in:
CPU: 1 UID: 0 PID: 391 Comm: syz.0.6406 Tainted: G             L      syzkaller #0 PREEMPT(full)
RIP: 0010:lru_gen_shrink_lruvec mm/vmscan.c:5049 [inline]
RIP: 0010:shrink_lruvec+0x253b/0x2b50 mm/vmscan.c:5818
""",
    # The kernel test robot, lore.kernel.org/oe-lkp/202305151330.ca5d459d-oliver.sang@intel.com
    "robot": """\
[   54.402911][ T2693] kernel BUG at lib/list_debug.c:59!
[   54.408314][ T2693] invalid opcode: 0000 [#1] SMP NOPTI
[ 54.437758][ T2693] RIP: 0010:__list_del_entry_valid (lib/list_debug.c:59 (discriminator 3))
""",
    # github.com/coreos/fedora-coreos-tracker/issues/1049
    "lockdep": """\
[  131.616294] WARNING: possible circular locking dependency detected
[  131.621797] podman/2587 is trying to acquire lock:
[  131.623135] ffffc23643103dc8 (css_set_lock){..-.}-{2:2}, at: _raw_spin_lock_irqsave+0x1c/0x30
[  131.625519] but task is already holding lock:
[  131.627142] ffff0a1acd9b1198 (&sighand->siglock){....}-{2:2}, at: _raw_spin_lock_irq+0x1c/0x30
[  131.633914] -> #1 (&sighand->siglock){....}-{2:2}:
[  131.635668]        __lock_acquire+0x444/0x9c0
""",
    # Quoted by Mathieu Desnoyers on the same list, March 2023
    "cfi": """\
| CFI failure at syscall_trace_enter+0x66c/0x7d0 (target: tp_stub_func+0x0/0x2c; expected type: 0x4877830c)
| Internal error: Oops - CFI: 00000000f200823a [#1] PREEMPT SMP
| CPU: 2 PID: 118 Comm: klogd Not tainted 6.3.0-rc3-00002-gc242ea6f2f98 #2
| pstate: 30400005 (nzCV daif +PAN -UAO -TCO -DIT -SSBS BTYPE=--)
| pc : syscall_trace_enter+0x66c/0x7d0
""",
    # github.com/openwrt/openwrt/issues/517
    "mips": """\
CPU 0 Unable to handle kernel paging request at virtual address fffffff0, epc == 8003ab3c, ra == 80036f64
Oops[#7]:
CPU: 0 PID: 172 Comm: kworker/0:1 Tainted: G      D        3.18.29 #6
$ 4   : 878e1360 00000000 ffd23940 00000003
$24   : 00000000 80041714
epc   : 8003ab3c kthread_data+0x4/0xc
ra    : 80036f64 wq_worker_sleeping+0x14/0xbc
BadVA : fffffff0
""",
    # Geliang Tang on the mailing list linux-kselftest, 28 June 2024
    "loongarch": """\
> Oops[#1]:
> CPU: 22 PID: 2824 Comm: test_progs Tainted: G           OE  6.10.0-
> rc2+ #18
>    ra: 90000000048bf6c0 sk_msg_recvmsg+0x120/0x560
>   ERA: 9000000004162774 copy_page_to_iter+0x74/0x1c0
> ESTAT: 00010000 [PIL] (IS= ECode=1 EsubCode=0)
>  BADV: 0000000000000040
> Call Trace:
> [<9000000004162774>] copy_page_to_iter+0x74/0x1c0
> [<90000000048bf6c0>] sk_msg_recvmsg+0x120/0x560
> ---[ end trace 0000000000000000 ]---
> Kernel panic - not syncing: Fatal exception
""",
    # github.com/linux-sunxi/meta-sunxi/issues/365
    "rcu": """\
[48533.084229] rcu: INFO: rcu_sched detected stalls on CPUs/tasks:
[48533.090203] rcu:     3-...!: (0 ticks this GP) idle=45a/0/0x0 softirq=9273/9273 fqs=0  (false positive?)
[48533.105041] Sending NMI from CPU 1 to CPUs 3:
[48533.109417] NMI backtrace for cpu 3
[48533.109431] CPU: 3 PID: 0 Comm: swapper/3 Tainted: G           O      5.15.35 #1
[48533.109453] PC is at arch_cpu_idle+0x38/0x3c
[48533.109478] LR is at arch_cpu_idle+0x34/0x3c
""",
}
