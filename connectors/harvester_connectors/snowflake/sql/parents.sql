-- Only ACCESS_HISTORY names a parent. Without it, a child is what ran in a parent's session while that ran.
SELECT coalesce(child.parent_id, if(child.ended_at <= parent.ended_at, parent.query_id, NULL)) AS parent_id
FROM batch AS child
ASOF LEFT JOIN (FROM batch WHERE runs_others) AS parent
    ON child.session_id = parent.session_id AND child.started_at > parent.started_at
ORDER BY child.place
