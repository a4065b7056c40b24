"""Labels and models out of a workspace."""
