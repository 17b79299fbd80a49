"""The table that calls take their kernels from."""

import os
from collections.abc import Hashable
from typing import Any

from warptune._native import Operation, Table

# The calls that were recorded with the current table, by function and signature.
recorded: dict[Hashable, Any] = {}
_operations: dict[tuple[str, str], Operation] = {}

_path: str | None = None
_table: Table | None = None


def use_table(path: str | os.PathLike[str] | None = None) -> None:
    """Reads a cache or an exported table, or else the default cache, for all later calls and for `tune`."""
    global _path, _table
    absolute = None if path is None else os.path.abspath(path)
    table = _open(absolute)
    forget_table()
    _path, _table = absolute, table


def prepare(op: str, options: str) -> Operation:
    global _table
    if _table is None:
        _table = _open(_path)
    return _operations.get((op, options)) or _operations.setdefault((op, options), _table.prepare(op, options))


def forget_table() -> None:
    """Makes the next call read the file again."""
    global _table
    _table = None
    _operations.clear()
    recorded.clear()


def cache_flags() -> list[str]:
    """What points the command at the current table."""
    return [] if _path is None else ["--cache", _path]


def _open(path: str | None) -> Table:
    return Table() if path is None else Table(path)
