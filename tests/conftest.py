import os

# Cloud clients probe metadata addresses unless told not to. Child processes inherit these.
os.environ.update(
    SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true",
    NO_GCE_CHECK="true",
    AWS_EC2_METADATA_DISABLED="true",
    DBT_SEND_ANONYMOUS_USAGE_STATS="false",
    DO_NOT_TRACK="1",
)
# So that two lakes of one log are equal. The tests in privacy/ unset it.
os.environ["HARVESTER_KEY"] = "a key for tests"
