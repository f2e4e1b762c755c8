/* Every command, each defined in the file of its name. */
#pragma once

#include "cli/command.h"

extern const struct cli_command lookup_command __attribute__((weak));
extern const struct cli_command modules_command __attribute__((weak));
extern const struct cli_command symbols_command __attribute__((weak));
extern const struct cli_command decode_command __attribute__((weak));
extern const struct cli_command report_command __attribute__((weak));
extern const struct cli_command top_command __attribute__((weak));
extern const struct cli_command annotate_command __attribute__((weak));
extern const struct cli_command why_command __attribute__((weak));
extern const struct cli_command doctor_command __attribute__((weak));
extern const struct cli_command snapshot_command __attribute__((weak));

extern const struct cli_command *const cli_commands[];
extern const size_t cli_command_count;
