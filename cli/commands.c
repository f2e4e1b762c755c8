#include "cli/commands.h"

const struct cli_command *const cli_commands[] = {
	&lookup_command, &modules_command,  &symbols_command, &decode_command, &report_command,
	&top_command,	 &annotate_command, &why_command,     &doctor_command, &snapshot_command,
};

const size_t cli_command_count = KSYM_COUNT(cli_commands);
