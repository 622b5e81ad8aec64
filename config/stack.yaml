# A warehouse with dbt, Airflow and a catalog around it. See docs/integrations.md.
sources:
  app:
    type: postgres
    paths: [/var/log/postgresql/*.json]
  prod:
    type: files
    dialect: snowflake
    paths: [exports/snowflake/*.csv]
  reporting:
    type: redshift
    paths: [exports/redshift]        # the SYS or the STL views; redshift.yaml pulls them
  lakehouse:
    type: databricks
    paths: [exports/databricks]      # the history and lineage tables; databricks.yaml pulls them

  # These three describe other systems, so their keys name none.
  models:
    type: dbt
    paths: [analytics/target]
    system: prod                     # needed only if the lake has several systems of the adapter's dialect
  airflow:
    type: openlineage
    paths: [events/*.jsonl]
  jobs:
    type: declared
    paths: [lineage.yaml]

# copy: original
same_as:
  prod:raw.crm.accounts: app:public.accounts
  prod:raw.shop.*: app:shop.public.*           # the tables that have one name in both schemas
  app:/mnt/exports: s3://acme-exports/shop     # locations: everything under the two
  "@raw.public.landing": s3://acme-exports/shop

openlineage:
  url: ${OPENLINEAGE_URL}            # each harvest sends what changed; leave it out to send nothing
  api_key: ${OPENLINEAGE_API_KEY}
  namespaces:                        # what other tools call each system; events are written under the first
    prod: [snowflake://acme-prod, snowflake://xy12345.eu-west-1.aws]
    app: postgres://app.internal:5432
