# Databricks. docs/databricks.md has the grants; `harvester doctor` checks them.
lake: ./lake

sources:
  lakehouse:                          # the system's name in the lake
    type: databricks
    connection:                       # from the SQL warehouse's "Connection details"
      server_hostname: dbc-12345678-90ab.cloud.databricks.com
      http_path: /sql/1.0/warehouses/1234567890abcdef
      access_token: ${DATABRICKS_TOKEN}

      # Or a service principal's OAuth secret, in place of the token:
      # client_id: ${DATABRICKS_CLIENT_ID}
      # client_secret: ${DATABRICKS_CLIENT_SECRET}

    # `include` and `exclude` each take databases (which are catalogs here), schemas and users.
    exclude:
      databases: [samples, "sandbox_*"]
