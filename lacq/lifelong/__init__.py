"""How each class builds on those that were taught before it."""
