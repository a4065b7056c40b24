"""A workspace's folder, and getting datasets and features into it."""
