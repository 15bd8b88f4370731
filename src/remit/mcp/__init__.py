"""An agent, and its tools behind the gate, as an MCP server. `remit mcp` is the way in."""
