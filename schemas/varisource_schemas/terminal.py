"""Users' text, made safe to print."""


def printable(line: str) -> str:
    """Keep a header's line breaks and control characters away from the terminal."""
    return "".join(char if char.isprintable() else " " for char in line)
