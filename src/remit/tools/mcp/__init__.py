"""The tools of MCP servers. The SDK is imported only when a server is first asked for them."""

from remit.tools.mcp.files import from_table, mcp_servers
from remit.tools.mcp.source import MCPServer

__all__ = ["MCPServer", "from_table", "mcp_servers"]
