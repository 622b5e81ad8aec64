"""The CI gate: what proposed SQL would change, and what that would break."""

from harvester.questions.check.answer import Check, check
from harvester.questions.check.findings import Finding, read_waivers
from harvester.questions.check.review import Review

__all__ = ["Check", "Finding", "Review", "check", "read_waivers"]
