/* libkmod, loaded on demand: depmod's indexes of one kernel's modules. */
#pragma once

#include "base/error.h"

struct ksym_kmod;

/* `folder` holds modules.dep.bin and its kin. NULL if they or libkmod are missing. */
struct ksym_kmod *ksym_kmod_open(const char *folder);
void ksym_kmod_free(struct ksym_kmod *kmod);
KSYM_OWNABLE(ksym_kmod);

/* The file that modprobe would load, or the module that exports a symbol: to free, or NULL. */
char *ksym_kmod_path(struct ksym_kmod *kmod, const char *module);
char *ksym_kmod_exporter(struct ksym_kmod *kmod, const char *symbol);
