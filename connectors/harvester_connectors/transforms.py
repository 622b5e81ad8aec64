"""The kind of edge that each transform belongs to. The words are OpenLineage's subtypes."""

KINDS = {
    **dict.fromkeys(("identity", "transformation", "aggregation"), "direct"),
    **dict.fromkeys(("filter", "join", "group_by", "sort", "window", "conditional"), "indirect"),
}
