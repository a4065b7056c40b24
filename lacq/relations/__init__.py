"""Relations, learned as classes of pairs of objects."""
