"""Exports of Redshift's query history, and its user activity log."""
