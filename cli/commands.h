/* Every command, each defined in the file of its name. */
#pragma once

#include "cli/command.h"

extern const struct cli_command lookup_command;
extern const struct cli_command modules_command;
extern const struct cli_command symbols_command;
extern const struct cli_command decode_command;
extern const struct cli_command report_command;
extern const struct cli_command top_command;
extern const struct cli_command annotate_command;
extern const struct cli_command why_command;
extern const struct cli_command doctor_command;
extern const struct cli_command snapshot_command;

extern const struct cli_command *const cli_commands[];
extern const size_t cli_command_count;
