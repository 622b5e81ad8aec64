"""From text to trees. We read the frame of a statement ourselves; sqlglot parses the queries in it."""
