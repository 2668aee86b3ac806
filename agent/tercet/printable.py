"""Watched programs choose their own names and paths, so none of that may reach a terminal as anything but text."""


def printable(text: str) -> str:
    """With control and direction characters, line ends and undecodable bytes written as escapes."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
