"""The table that calls take their kernels from."""

import os
from collections.abc import Hashable
from typing import Any

from warptune import _native
from warptune._native import Group, Operation, Table

# The calls that were recorded with the current table, by function and signature.
recorded: dict[Hashable, Any] = {}
_operations: dict[tuple[str, str, int | None], Operation] = {}
# The open groups, by the numbers that stand for them in traced graphs.
groups: dict[int, Group] = {}

_path: str | None = None
_table: Table | None = None


def use_table(path: str | os.PathLike[str] | None = None) -> None:
    """Reads a cache or an exported table, or else the default cache, for all later calls and for `tune`."""
    global _path, _table
    absolute = None if path is None else os.path.abspath(path)
    table = _open(absolute)
    forget_table()
    _path, _table = absolute, table


def reload(version: str | None = None) -> str:
    """Reads the table's file again, or that very version of it, and returns the version that calls now use.

    Other threads go on launching, and a captured graph keeps its kernels. After an error nothing has changed.
    """
    table = current_table()
    old = table.version()
    table.reload(version)
    if table.version() != old:
        recorded.clear()  # they remember the old kernels' need for scratch
    return table.version()


def table_version() -> str:
    """Processes whose tables have the same version launch the same kernels."""
    return current_table().version()


def record_misses(folder: str | os.PathLike[str] | None) -> None:
    """Counts the calls that have no measured winner, in a file of this process in `folder`. None saves it and stops."""
    _native.record_misses(None if folder is None else os.fspath(folder))


def prepare(op: str, options: str, group: int | None = None) -> Operation:
    key = (op, options, group)
    if key not in _operations:
        if group is not None and group not in groups:
            raise RuntimeError("the group is closed")
        _operations[key] = (current_table() if group is None else groups[group]).prepare(op, options)
    return _operations[key]


def forget_group(group: int) -> None:
    groups.pop(group, None)
    for key in [key for key in _operations if key[2] == group]:
        del _operations[key]
    recorded.clear()


def forget_table() -> None:
    """Makes the next call read the file again."""
    global _table
    _table = None
    _operations.clear()
    recorded.clear()


def cache_flags() -> list[str]:
    """What points the command at the current table."""
    return [] if _path is None else ["--cache", _path]


def current_table() -> Table:
    global _table
    if _table is None:
        _table = _open(_path)
    return _table


def _open(path: str | None) -> Table:
    return Table() if path is None else Table(path)
