"""A project in a region: each has its own INFORMATION_SCHEMA."""

import re
from dataclasses import dataclass

from harvester.errors import HarvesterError
from harvester.sql_files import load_sql


@dataclass(frozen=True, slots=True)
class Place:
    project: str
    region: str

    @classmethod
    def checked(cls, project: str, region: str) -> "Place":
        """Both go into the SQL that we send."""
        if not re.fullmatch(r"([a-z0-9.-]+:)?[\w-]+", project, re.ASCII):
            raise HarvesterError("`projects` holds what is not a project id.", "Use ids such as acme-dw.")
        if not re.fullmatch(r"[a-z0-9-]+", region := region.lower().removeprefix("region-")):
            raise HarvesterError(
                "`regions` holds what is not a region.", "Use names such as us or europe-west2."
            )
        return cls(project, region)

    def __str__(self) -> str:
        return f"{self.project}/{self.region}"

    @property
    def location(self) -> str:
        return self.region.upper() if self.region in ("us", "eu") else self.region

    @property
    def storage_remedy(self) -> str:
        option = f"`region-{self.region}.enable_info_schema_storage`"
        return (
            f"If the view is turned off, run: ALTER PROJECT `{self.project}` SET OPTIONS ({option} = TRUE);"
        )

    def statement(self, name: str) -> str:
        views = f"`{self.project}`.`region-{self.region}`.INFORMATION_SCHEMA"
        return load_sql(__file__, f"sql/{name}.sql", comments=False).replace("{views}", views)

    def grant(self, view: str) -> str:
        return grant(self.project, "resourceViewer" if view == "JOBS" else "metadataViewer")


def grant(project: str, role: str) -> str:
    command = f"gcloud projects add-iam-policy-binding {project} --member=<account>"
    return f"Run: {command} --role=roles/bigquery.{role}"
