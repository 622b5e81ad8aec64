# Snowflake. docs/snowflake.md has the grants; `harvester doctor` checks them.
lake: ./lake

sources:
  prod:                               # the system's name in the lake
    type: snowflake
    connection:                       # goes to snowflake.connector.connect() as it is
      account: myorg-myaccount
      user: HARVESTER
      role: HARVESTER
      warehouse: HARVESTER_XS
      private_key_file: ${SNOWFLAKE_KEY_FILE}
      # private_key_password: ${SNOWFLAKE_KEY_PASSPHRASE}

      # Or a token, in place of the key:
      # authenticator: PROGRAMMATIC_ACCESS_TOKEN
      # token: ${SNOWFLAKE_TOKEN}

      # Or, in place of all the above, an entry of ~/.snowflake/connections.toml:
      # connection_name: harvester

    # account_usage: GOVERNANCE.USAGE_COPIES   # if you may read only copies of Snowflake's views
    # access_history: false                    # on Standard Edition, where that view is empty

    # `include` and `exclude` each take databases, schemas and users.
    exclude:
      databases: ["SANDBOX_*"]
      schemas: ["DW.DBT_CI_*"]

loaders: [FIVETRAN_USER]              # accounts whose writes enter from outside
