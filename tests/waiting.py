"""For tests of things that happen in other processes."""

import time
from contextlib import suppress

import psutil
import pytest


def until(condition):
    """Waits for a true value and returns it. The limit only keeps a broken test from hanging."""
    for _ in range(1800):
        if value := condition():
            return value
        time.sleep(0.1)
    pytest.fail("it never happened")


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
