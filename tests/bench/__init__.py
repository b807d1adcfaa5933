"""What a call costs the proxy, beside Envoy's native MCP filters: `make bench`."""
