"""Raw YAM recordings: a folder for each episode, and a file for each frame."""
