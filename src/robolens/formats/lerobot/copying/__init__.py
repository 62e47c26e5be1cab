"""What a copy takes over from a LeRobot source: columns, metadata fields and other files."""
