# BigQuery. docs/bigquery.md has the roles; `harvester doctor` checks them.
lake: ./lake

sources:
  analytics:                          # keep all projects in one source: jobs cross them
    type: bigquery
    projects: [acme-dw, acme-etl]     # those that run jobs, and those that hold tables
    regions: [us, europe-west2]       # `us` is the multi-region, and does not include us-central1
    # maximum_bytes_billed: 10000000000000  # for each query; one estimated above it fails free of charge

    connection:                       # goes to bigquery.Client()
      project: acme-etl               # where our queries run and are billed
      # Without `credentials`: GOOGLE_APPLICATION_CREDENTIALS, then gcloud's login.
      # credentials: /secrets/harvester.json
      # credentials: attached         # on GKE, Cloud Run or Compute Engine

    # `include` and `exclude` each take databases (projects), schemas (datasets) and users.
    exclude:
      schemas: ["dbt_ci_*"]
