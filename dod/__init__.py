"""Design of dynamic experiments: what parallel batch reactors should run next, and what their curves say."""

import lazy_loader

# The names in __init__.pyi load on first use: `dod --help` and the client need no numerical stack.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

# Without the subpackages, or `from dod import *` would load them all.
__all__ = ["ConflictError", "DodError", "InputError", "LimitError", "NotFoundError", "StorageError", "Study"]
