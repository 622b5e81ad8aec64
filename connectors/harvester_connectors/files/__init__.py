"""Exports, SQL files and catalogs on disk: finding them, recognising them and reading them."""
