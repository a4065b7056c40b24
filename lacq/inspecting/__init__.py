"""Looking at what a workspace holds and has learned."""
