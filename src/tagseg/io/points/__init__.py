"""Points in and out: `table` reads and writes the file, and `matching` gives each row its photo and its label."""

from tagseg.io.points.matching import match_points
from tagseg.io.points.table import Click, PointTable, read_points, write_points

__all__ = ["Click", "PointTable", "match_points", "read_points", "write_points"]
