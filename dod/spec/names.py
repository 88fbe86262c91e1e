"""What to tell a user about a name that is not known."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_LISTED = 20


def unknown(kind: str, name: object, known: Iterable[object]) -> str:
    """The message for a name that is not among `known`, with the nearest one or else the list."""
    names = [str(other) for other in known]
    folded = {other.casefold(): other for other in names}
    message = f"unknown {kind} {name!r:.80}"
    if close := get_close_matches(str(name).casefold()[:200], folded, n=1):
        return f"{message}; did you mean {folded[close[0]]!r}?"
    if not names:
        return f"{message}; there are none"
    more = ", ..." if len(names) > MOST_LISTED else ""
    return f"{message}; choose from {', '.join(names[:MOST_LISTED])}{more}"
