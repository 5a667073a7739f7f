"""The tools, the tasks and the drivers of bench/agent-tasks and bench/agent-speed."""
