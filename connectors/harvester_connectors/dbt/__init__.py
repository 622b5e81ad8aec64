"""dbt's manifest.json and catalog.json."""
