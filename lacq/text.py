"""Users' text, made safe to print."""


def plain(text: object) -> str:
    """With control characters escaped, so that it stays on one line and cannot steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))
