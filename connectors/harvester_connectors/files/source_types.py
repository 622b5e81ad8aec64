"""Sources that are files of one kind. Their settings are those of `type: files`."""

from harvester_connectors.files.connector import FilesConnector


class DbtConnector(FilesConnector):
    joins_system = True  # it describes a warehouse, and is not one


class OpenLineageConnector(FilesConnector):
    joins_system = True


class DeclaredConnector(FilesConnector):
    joins_system = True


class RedshiftConnector(FilesConnector):
    dialect = "redshift"


class DatabricksConnector(FilesConnector):
    dialect = "databricks"
