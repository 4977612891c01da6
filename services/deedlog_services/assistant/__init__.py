"""An MCP server that asks a gateway, under its user's token."""
