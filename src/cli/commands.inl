// The subcommands, in the order of `benthic --help`. The line for NAME calls `int NAME_command(CommandLine&)`, which
// is defined in NAME.cpp and returns the exit status.
BENTHIC_COMMAND(run, "Answer a prompt, or chat")
BENTHIC_COMMAND(agent, "Carry out a task with file tools and MCP servers")
BENTHIC_COMMAND(pull, "Download a model from Hugging Face")
BENTHIC_COMMAND(list, "List the cached models")
BENTHIC_COMMAND(rm, "Remove cached models")
BENTHIC_COMMAND(cache, "List, trim or clear the prompts that are kept on disk")
BENTHIC_COMMAND(quantize, "Write a model as a GGUF file of a chosen precision")
BENTHIC_COMMAND(tokenize, "Show the tokens of a text")
BENTHIC_COMMAND(bench, "Time prefill and decode, at any depth")
BENTHIC_COMMAND(perplexity, "Score a text, or compare a model with its original")
BENTHIC_COMMAND(needle, "Bury a code word in long text, and ask for it")
BENTHIC_COMMAND(inspect, "Show a model's metadata, tensors and need for memory")
