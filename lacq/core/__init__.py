"""The values that every stage shares: items, queries, labels, and the protocol of a strategy."""
