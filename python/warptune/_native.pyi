from collections.abc import Callable, Sequence
from typing import Any

version: str

class Operation: ...

class Table:
    def __init__(self, path: str = ..., /) -> None: ...
    def prepare(self, op: str, options: str, /) -> Operation: ...
    def reload(self, version: str | None, /) -> None: ...
    def version(self) -> str: ...

def record_misses(folder: str | None, /) -> None: ...

class Framework:
    def __init__(
        self,
        tensor_type: type,
        plain_types: tuple[type, ...],
        dtype_type: type,
        is_grad_enabled: Callable[[], bool],
        mark_written: Callable[[tuple[Any, ...]], None],
        /,
    ) -> None: ...
    def signature(self, positional: tuple[Any, ...], named: dict[str, Any], plain_only: bool, /) -> bytes | None: ...

class Step:
    def __init__(self, operation: Operation, allocate_scratch: Callable[[tuple[int]], object], /) -> None: ...
    def add_tensor(
        self, name: str, slot: int, byte_offset: int, dtype: int, shape: Sequence[int], strides: Sequence[int], /
    ) -> None: ...
    def add_number(self, name: str, number: object, /) -> None: ...

class Replay:
    def __init__(
        self,
        framework: Framework,
        device: int,
        allocators: Sequence[Callable[[], object]],
        steps: Sequence[Step],
        written: Sequence[int],
        result: int | Sequence[int] | None,
        /,
    ) -> None: ...
    def run(self, positional: tuple[Any, ...], named: dict[str, Any], numbers: dict[str, Any], /) -> Any: ...
    def select(self, positional: tuple[Any, ...], named: dict[str, Any], /) -> list[tuple[str, str, str, str]]: ...
