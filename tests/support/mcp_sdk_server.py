"""A server written with MCP's official SDK: mcp_sdk_server.py stdio|events|json|stateless [LISTENING_DESCRIPTOR]"""

import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

server = MCPServer("shapes")


class Box(BaseModel):
    width: int
    height: int


@server.tool()
async def area(box: Box, context: Context, unit: str | None = None) -> str:
    """The area of a box."""
    await context.report_progress(1, 2)
    if box.width < 0:
        raise ToolError("a width cannot be negative")
    return f"{box.width * box.height} {unit}"


def main(mode, descriptor=None):
    if mode == "stdio":
        return server.run()
    app = server.streamable_http_app(json_response=mode == "json", stateless_http=mode == "stateless")
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
