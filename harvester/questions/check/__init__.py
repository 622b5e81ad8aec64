"""The CI gate: what proposed SQL would change, and what that would break."""

from harvester.questions.check.answer import Check, check
from harvester.questions.check.findings import Finding, read_waivers

__all__ = ["Check", "Finding", "check", "read_waivers"]
