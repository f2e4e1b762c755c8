"""Holds the labels of faults to the kernel's log and the module's types, and triage's answers to the labels."""
import re
import subprocess
from collections import namedtuple

from kernels.fault_labels import EXECUTE

WORD = 2**64 - 1
UNTAGGED = 2**56 - 1  # arm64 may leave out an address's top byte.
OOPS = re.compile(r"(?:NULL pointer dereference, address:|page fault for address:|non-canonical address"
                  r"|Unable to handle kernel .*? at virtual address) (?:0x)?([0-9a-f]+)(?s:.*?) Comm: (\S+)")

# `members` holds only those of the label that lie at the address.
Truth = namedtuple("Truth", "label addresses pointer_value members")


def reported_addresses(log):
    """{task: address}"""
    return {task: int(address, 16) for address, task in OOPS.findall(log)}


def layouts(module, labels):
    """{(struct, member): (offset, size)} from gdb, for the members that exist. The member None is the whole struct."""
    wanted = sorted({(label.struct, member) for label in labels
                     for member in (*label.members.split(), label.within, None)}, key=str)
    commands = []
    for number, (struct, member) in enumerate(wanted):
        place = f"(*(struct {struct} *)0)" + (f".{member}" if member else "")
        commands += "-ex", f'printf "{number} %lu %lu\\n", &{place}, sizeof({place})'
    done = subprocess.run(["gdb-multiarch", "-nx", "-batch", *commands, module], capture_output=True, text=True)
    rows = (map(int, line.split()) for line in done.stdout.splitlines())
    return {wanted[number]: (offset, size) for number, offset, size in rows}


def establish(labels, log, module):
    """{scenario: Truth}. Fails unless the kernel reported each fault at the address that its label leads to."""
    addresses, layout, truths = reported_addresses(log), layouts(module, labels.values()), {}
    for name, label in labels.items():
        assert name in addresses, f"{name} did not fault"
        value = label.value - (layout[label.struct, label.within][0] if label.within else 0)
        start = value + label.element * layout[label.struct, None][1]
        reported, offset = addresses[name], (addresses[name] - start) & UNTAGGED
        places = {member: layout[label.struct, member] for member in label.members.split()
                  if (label.struct, member) in layout}
        # Linux 5.10 works out a non-canonical address from the instruction, and leaves out its displacement.
        lacks_offset = "Linux version 5.10." in log and f"non-canonical address {reported:#x}" in log
        if label.access == EXECUTE or lacks_offset:
            members = list(places) if offset == 0 else []
        else:
            members = [member for member, (first, size) in places.items() if first <= offset < first + size]
        assert members, f"{name} faulted at {reported:#x}, which is none of {places}"
        true_addresses = {reported, start + places[members[0]][0]} if lacks_offset else {reported}
        # An element that a variable picks has no place of its own.
        members += [member for member in label.members.split() if re.search(r"\[[a-z]", member)]
        truths[name] = Truth(label, {address & UNTAGGED for address in true_addresses}, value & WORD, members)
    return truths


def is_part(part, whole):
    return part.startswith((f"{whole}.", f"{whole}["))


def verdict(truth, fault):
    """Whether triage's `fault` is right, wrong in any part, or true as far as it goes, which is missed."""
    label = truth.label
    address, access, pointer, value, struct, member = map(
        (fault or {}).get, ("address", "access", "pointer", "pointer_value", "struct", "member"))
    if address and int(address, 16) & UNTAGGED not in truth.addresses or access and access not in label.access:
        return "wrong"
    if pointer in label.inner.split():
        leads_there = not value or any((each - int(value, 16)) & UNTAGGED <= (each - truth.pointer_value) & UNTAGGED
                                       for each in truth.addresses)
        return "missed" if leads_there else "wrong"
    if (pointer and pointer not in label.pointers.split() or value and int(value, 16) != truth.pointer_value
            or struct and struct != label.struct):
        return "wrong"
    if member in truth.members:
        return "right" if pointer and struct else "missed"
    # Less or more of the path than the source spells out. A sibling of a labelled member is not that.
    deepest = max(truth.members, key=len)
    return "missed" if not member or is_part(member, deepest) or is_part(deepest, member) else "wrong"


def score(truths, entries):
    """{verdict: [a line about each such fault]}, for the entries of `triage --json --all`."""
    faults = {entry["comm"]: entry.get("fault") for entry in entries}
    lines = {"right": [], "missed": [], "wrong": []}
    for name, truth in truths.items():
        label = truth.label
        lines[verdict(truth, faults.get(name))].append(
            f"{name}: expected {' or '.join(label.pointers.split())} = {truth.pointer_value:#x}, {label.struct}, "
            f"{' or '.join(truth.members)}; got {faults.get(name)}")
    return lines
