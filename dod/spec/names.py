"""Users' names: which are allowed, and what to say about one that is not known."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from dod.errors import InputError

MAX_NAME = 120
MOST_LISTED = 20

_NOT_IN_FOLDER_NAMES = re.compile(r'[<>:"/\\|?*#%]|^\.|\.$|^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)', re.I)


def check_label(name: str) -> str:
    """The name of a factor, response, reactor or block: any one line of text."""
    if not 0 < len(name) <= MAX_NAME or name != name.strip() or re.search(r"[\0-\x1f\ud800-\udfff]", name):
        raise InputError(
            f"The name {name!r:.150} must be one line of 1 to {MAX_NAME} characters, with no space around it."
        )
    return name


def is_folder_name(name: str) -> bool:
    """Whether `name` is exactly one folder on every system, and one segment of a URL."""
    plain_text = name.isprintable() and name == name.strip() and 0 < len(name.encode("utf-8")) <= MAX_NAME
    return plain_text and not _NOT_IN_FOLDER_NAMES.search(name)


def check_folder_name(name: str) -> str:
    """The name of a study, or of anything else that is kept in a folder called after it."""
    if not is_folder_name(name):
        raise InputError(
            f"The name {name!r:.150} cannot name a folder. Use at most {MAX_NAME} letters, digits, spaces, "
            "'-', '_' and '.', with a letter or digit at each end, and no device's name such as NUL."
        )
    return name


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
