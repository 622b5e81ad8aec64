"""dbt's manifest.json, catalog.json and run_results.json."""
