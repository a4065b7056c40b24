"""Scenes, rules, file formats and the two graph stores."""
