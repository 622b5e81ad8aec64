"""Lineage that a person or a tool states. It is kept apart from the replay, so that no log erases it."""

from harvester.declared.facts import mask_expression, stage, store_labels, store_locations
from harvester.declared.lifetimes import publish

__all__ = ["mask_expression", "publish", "stage", "store_labels", "store_locations"]
