/* The forms of `ksym modules` other than the list. Each returns the exit status. */
#pragma once

#include "cli/open.h"

int modules_info(const struct cli *cli, struct ksym_kernel *kernel);
int modules_using(const struct cli *cli, struct ksym_kernel *kernel, const char *symbol);
int modules_gdb(const struct cli *cli, struct ksym_kernel *kernel);
