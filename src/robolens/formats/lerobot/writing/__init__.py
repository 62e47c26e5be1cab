"""The LeRobot writer."""
