"""Locks that a forked process can still take."""

import os
from typing import Any


def hold_across_fork(lock: Any) -> None:
    """Otherwise a child could inherit the lock from a thread that it does not have."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
