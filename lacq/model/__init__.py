"""The default way of learning; docs/method.md explains it."""
