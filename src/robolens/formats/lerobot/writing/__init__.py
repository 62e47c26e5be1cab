"""The files of a new LeRobot dataset: rows, videos, metadata and statistics."""
