"""What the connectors of cloud warehouses share: windows of time, cursors, and keeping to a scope."""
