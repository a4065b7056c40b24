"""The benchmarks of `lacq bench`. Each module lists its own in `COMMANDS`, and imports nothing heavy until it runs."""
