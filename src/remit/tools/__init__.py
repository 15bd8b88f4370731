"""The tools that come with remit, apart from those that a workspace gives."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "MCPServer",
    "brave_tool",
    "calculate",
    "document_tool",
    "email_tool",
    "fetch_tool",
    "mcp_servers",
    "searxng_tool",
    "sql_tools",
    "webhook_tool",
]

if TYPE_CHECKING:
    from remit.tools.builtin.document import document_tool
    from remit.tools.builtin.fetch import fetch_tool
    from remit.tools.builtin.mail import email_tool
    from remit.tools.builtin.sql import sql_tools
    from remit.tools.builtin.web_search import brave_tool, searxng_tool
    from remit.tools.builtin.webhook import webhook_tool
    from remit.tools.calculator import calculate
    from remit.tools.mcp import MCPServer, mcp_servers
else:
    _HOMES = {
        "MCPServer": "mcp",
        "brave_tool": "builtin.web_search",
        "calculate": "calculator",
        "document_tool": "builtin.document",
        "email_tool": "builtin.mail",
        "fetch_tool": "builtin.fetch",
        "mcp_servers": "mcp",
        "searxng_tool": "builtin.web_search",
        "sql_tools": "builtin.sql",
        "webhook_tool": "builtin.webhook",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"remit.tools.{_HOMES[name]}"), name)
