# Redshift. docs/redshift.md has the grants; `harvester doctor` checks them.
lake: ./lake

sources:
  reporting:                          # the system's name in the lake
    type: redshift
    connection:                       # goes to redshift_connector.connect()
      host: reporting.abc123.eu-west-1.redshift.amazonaws.com
      database: dev                   # any one: the history and the catalog cover them all
      user: harvester
      password: ${REDSHIFT_PASSWORD}

      # Or the AWS identity that the harvester runs as, in place of `user` and `password`:
      # iam: true
      # cluster_identifier: reporting
      # db_user: harvester

    # `include` and `exclude` each take databases, schemas and users.
    exclude:
      schemas: ["dw.dbt_ci_*"]
