"""One module per command. Each lists what it adds in `COMMANDS`."""
