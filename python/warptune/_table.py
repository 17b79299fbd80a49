"""The table that calls take their kernels from."""

import os
from collections.abc import Hashable

from warptune._native import Launcher, Table

# Everything that was prepared from the current table. Each caller has its own kind of key.
launchers: dict[Hashable, Launcher] = {}

_path: str | None = None
_table: Table | None = None


def use_table(path: str | os.PathLike[str] | None = None) -> None:
    """Reads a cache or an exported table, or else the default cache, for all later calls and for `tune`."""
    global _path, _table
    absolute = None if path is None else os.path.abspath(path)
    _path, _table = absolute, _open(absolute)
    launchers.clear()


def current_table() -> Table:
    global _table
    if _table is None:
        _table = _open(_path)
    return _table


def forget_table() -> None:
    """Makes the next call read the file again."""
    global _table
    _table = None
    launchers.clear()


def cache_flags() -> list[str]:
    """What points the command at the current table."""
    return [] if _path is None else ["--cache", _path]


def _open(path: str | None) -> Table:
    return Table() if path is None else Table(path)
