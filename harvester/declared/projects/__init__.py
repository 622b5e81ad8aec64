"""BI projects. The lake keeps each one masked, and resolves it again when the tables that it names change."""
