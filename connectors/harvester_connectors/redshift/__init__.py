"""Redshift: its system views, pulled live or read from exports, and its user activity log."""
