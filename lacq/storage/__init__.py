"""A workspace's folder and the files in it."""
