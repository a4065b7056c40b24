"""A local Neo4j that needs only Java."""
