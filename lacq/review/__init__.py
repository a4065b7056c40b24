"""What people need to teach and check classes together, on a page: pictures, turns, corrections and estimates."""
