"""Exports of Databricks' system tables."""
