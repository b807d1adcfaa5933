"""The official MCP clients, behind one blocking interface."""
