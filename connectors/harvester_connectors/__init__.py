"""Sources of query logs, catalogs and declared lineage."""
