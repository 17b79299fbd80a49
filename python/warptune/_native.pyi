from collections.abc import Callable, Sequence

version: str

class Table:
    def __init__(self, path: str = ..., /) -> None: ...

class Launcher:
    def __init__(
        self,
        table: Table,
        op: str,
        options: str,
        names: Sequence[str],
        tensor_type: type,
        allocate_scratch: Callable[[int, int], object],
        /,
    ) -> None: ...
    def launch(self, *values: object) -> None: ...
    def select(self, *values: object) -> tuple[str, str, str, str]: ...
