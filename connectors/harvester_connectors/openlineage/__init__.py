"""OpenLineage events as declared lineage."""
