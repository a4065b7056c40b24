"""Features from photographs. Only `encoder` imports torch."""
