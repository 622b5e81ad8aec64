"""What the connectors of cloud warehouses share: windows of time, cursors, `include` and `exclude`."""
