/*
 * A crash dump, or /proc/kcore: the memory of one boot. Only the pages that are asked for are read.
 * Errors do not name the file.
 */
#pragma once

#include "dump/memory.h"

struct ksym_dump {
	struct ksym_memory memory;
	char *path;
	const char *format; /* such as "ELF" or "flattened kdump" */
};

/* How much of a file's start tells whether it is a dump. */
#define KSYM_DUMP_MAGIC_SIZE 18

/* By its first bytes. The core file of a program passes too, and is refused when it is opened. */
bool ksym_looks_like_dump(struct ksym_bytes start);

/* Whether a regular file starts like that. */
bool ksym_is_dump(const char *path);

/* KSYM_EKIND if it is none. A dump with no VMCOREINFO opens, and each read says what it lacks. */
int ksym_dump_open(const char *path, struct ksym_dump **out, struct ksym_error *err);

void ksym_dump_free(struct ksym_dump *dump);
KSYM_DEFINE_FREEP(ksym_dump);

/* What to tell a user whose dump does not describe its kernel. */
#define KSYM_NO_VMCOREINFO \
	"has no VMCOREINFO, which says where the kernel is; QEMU saves that of an x86, arm or riscv guest only with '-device vmcoreinfo' (in libvirt, <vmcoreinfo/>) and qemu_fw_cfg loaded in the guest"
