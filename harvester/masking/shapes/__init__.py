"""Log rows into shapes: DuckDB reduces every row, and Python sees one text for each new skeleton."""

from harvester.masking.shapes.shaper import Shaper

__all__ = ["Shaper"]
