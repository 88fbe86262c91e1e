"""What can go wrong on a user's side. Every message names the cause and the remedy."""


class DodError(Exception):
    """Shown to the user as it stands, without a traceback."""


class InputError(DodError, ValueError):
    """A spec, table, formula or request cannot be used as given."""


class LimitError(InputError):
    """The input is past a stated limit of size, nesting or rate."""


class NotFoundError(DodError, LookupError):
    """No study, run, job or sensor has that name."""


class ConflictError(DodError):
    """The request is well formed, but does not fit what is already recorded."""


class StorageError(DodError):
    """The store cannot be read or written. Nothing was changed."""
