// The subcommands, in the order of `benthic --help`. The line for NAME calls `int NAME_command(CommandLine&)`, which
// is defined in NAME.cpp and returns the exit status.
