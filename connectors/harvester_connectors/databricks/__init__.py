"""Databricks: its system tables, pulled live or read from exports."""
