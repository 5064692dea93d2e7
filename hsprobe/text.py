"""Keeps text from a target from acting on a terminal."""

# Control characters but the tab, line and bidirectional controls, and lone surrogates.
_UNSAFE = "[\0-\x08\n-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+"


def harmless(text: str) -> str:
    if text.replace("\t", "").isprintable():
        return text
    import re

    return re.sub(_UNSAFE, lambda match: match[0].encode("unicode_escape").decode(), text)
