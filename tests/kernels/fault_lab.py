"""Builds the module lab-faults for a lab kernel, and sets off its scenarios in QEMU."""
import shutil
from pathlib import Path

import guest
import harness
from kernels.fault_labels import FAULTS, REPORTS

SOURCE = harness.LAB / "guest/lab-faults"
PARAMETERS = "/sys/module/lab_faults/parameters"
SYSCTL = "/proc/sys/kernel"
# The watchdogs are off until their turn, or a slow guest would set them off.
COMMAND_LINE = ("loglevel=7 log_buf_len=4M no_timer_check cryptomgr.notests nosoftlockup"
                " rcupdate.rcu_cpu_stall_suppress=1 slub_debug=FZPU,lab_name kfence.sample_interval=100")
FATAL = "bug_on", "deleted_twice", "panic"
HUNG_TASK = (f"cd {SYSCTL}; echo nowait >{PARAMETERS}/hung_task; echo 1 >hung_task_warnings;"
             " echo 1 >hung_task_timeout_secs; until dmesg | grep -q lab_wait_for_reply+; do sleep 1; done")
SOFT_LOCKUP = (f"cd {SYSCTL}; echo 1 >watchdog_thresh; echo 1 >soft_watchdog; echo 1 >watchdog;"
               f" echo wait >{PARAMETERS}/soft_lockup; echo 0 >watchdog")


class X86Guest(guest.Guest):
    @staticmethod
    def userland(capture):
        return {"bin/busybox": Path("/bin/busybox")}


def build(capture, folder):
    """Leaves lab-faults.ko in the folder, beside its source."""
    shutil.copytree(SOURCE, folder, dirs_exist_ok=True)
    harness.shell(harness.LAB / "build-module", capture.name, folder)


def in_turn(scenarios):
    return f"for name in {' '.join(scenarios)}; do echo wait >{PARAMETERS}/$name || exit; done"


def reports_of(capture):
    """The labels of the reports that this kernel can make."""
    has_kfence = "CONFIG_KFENCE=y" in (capture.image_root / f"boot/config-{capture.release}").read_text()
    return {name: report for name, report in REPORTS.items() if has_kfence or report.kind != "kfence"}


def boot(capture, folder):
    """Leaves faults.log, which is dmesg after the faults, and console.log, which goes on to the panic."""
    machine = guest.Arm64Guest if capture.name.startswith("arm64") else X86Guest
    warnings = [name for name, report in reports_of(capture).items() for _ in range(report.count)
                if name not in ("hung_task", "soft_lockup", *FATAL)]
    with machine(capture, {"lab-faults.ko": folder / "lab-faults.ko"}, COMMAND_LINE) as running:
        running.run("insmod /lab-faults.ko")
        # After an oops, the kernel no longer reports a hung task, nor on arm64 scheduling while atomic.
        for line in HUNG_TASK, SOFT_LOCKUP, in_turn(warnings), in_turn(FAULTS):
            running.run(line)
        (folder / "faults.log").write_text(running.run("dmesg").stdout)
        running.qemu.stdin.write(in_turn(FATAL).encode() + b"\n")
        running.qemu.wait(guest.PATIENCE)
        shutil.copyfile(running.console, folder / "console.log")
