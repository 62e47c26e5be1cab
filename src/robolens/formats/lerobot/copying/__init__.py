"""What a LeRobot copy takes from its sources: rows, cameras, tasks, fields and other files."""
