"""The studies that this process has open."""

from functools import lru_cache
from pathlib import Path

from dod.errors import NotFoundError
from dod.storage.ledger import FILE
from dod.study import Study

MOST_OPEN = 48  # one for each reactor of a large lab; each keeps its model and three open files


def open_study(folder: Path) -> Study:
    try:
        return _opened(folder, (folder / FILE).stat().st_ino)
    except (FileNotFoundError, NotADirectoryError, NotFoundError):
        raise NotFoundError(f"There is no study named {folder.name!r}. GET /v1/studies lists them.") from None


@lru_cache(MOST_OPEN)
def _opened(folder: Path, inode: int) -> Study:
    """Kept by inode, so that we never go on writing to a ledger that a restored backup has replaced."""
    return Study.open(folder)
