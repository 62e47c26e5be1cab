"""What HDF5, Zarr, RLDS and ROS bags share: named arrays for each episode, read under LeRobot's keys."""
