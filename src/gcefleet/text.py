"""Text from outside, made safe to print."""


def inert(text: str) -> str:
    """With an escape in place of each character that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
