"""Serves toolboxes over MCP's stdio: python -m agent_work.server TOOLBOX...

It is not built on the SDK, whose start takes seconds of the processor that is being timed.
"""

import json
import sys
from typing import Any

from .toolboxes import TOOLBOXES, Tool


def answer(tools: dict[str, Tool], method: str, parameters: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        return {"protocolVersion": parameters["protocolVersion"], "capabilities": {"tools": {}}}
    if method == "tools/list":
        listed = tools.values()
        return {"tools": [{"name": it.name, "description": it.description, "inputSchema": it.schema} for it in listed]}
    try:
        text, failed = str(tools[parameters["name"]].function(**parameters["arguments"])), False
    except (ValueError, ArithmeticError) as error:
        text, failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def main() -> None:
    tools = {tool.name: tool for name in sys.argv[1:] for tool in TOOLBOXES[name]}
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(tools, request["method"], request["params"])
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    main()
