"""Writing labels. A new format is one module with a `write` function, and its line in `WRITERS`."""

from kgstore.writers import csv

WRITERS = {"csv": csv.write}
