"""What some SQL would do, storing nothing: `analyze`, `explain`, and the first half of `check`."""
