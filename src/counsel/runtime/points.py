"""The one mechanism by which features plug in. `plugs.py` lists the points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import TracebackType
from typing import Generic, TypeVar

from counsel.runtime.problems import Problems

F = TypeVar("F")


@dataclass(frozen=True)
class Plug(Generic[F]):
    """`with plug as function:` calls it under the policy of `Problems.absorbs`."""

    point: str
    name: str
    function: F
    problems: Problems

    def __enter__(self) -> F:
        return self.function

    def __exit__(
        self, _kind: type[BaseException] | None, error: BaseException | None, _trace: TracebackType | None
    ) -> bool:
        return self.problems.absorbs(f"{self.name} ({self.point})", error)


class Point(Generic[F]):
    """Named functions, whose order does not matter."""

    def __init__(self, name: str, problems: Problems) -> None:
        self.name = name
        self._problems = problems
        self._plugs: dict[str, Plug[F]] = {}

    def __iter__(self) -> Iterator[Plug[F]]:
        return iter(tuple(self._plugs.values()))

    def __len__(self) -> int:
        return len(self._plugs)

    def add(self, name: str, function: F) -> None:
        if name in self._plugs:
            raise ValueError(f"{self.name} has a plug called {name} already")
        self._plugs[name] = Plug(self.name, name, function, self._problems)

    def get(self, name: str) -> Plug[F] | None:
        return self._plugs.get(name)

    def remove(self, name: str) -> None:
        del self._plugs[name]


class OrderedPoint(Point[F]):
    """Named functions that run in the order of a fixed list of names."""

    def __init__(self, name: str, problems: Problems, order: Sequence[str]) -> None:
        super().__init__(name, problems)
        self.order = order

    def add(self, name: str, function: F) -> None:
        if name not in self.order:
            raise ValueError(f"{name} has no place in {self.name}. Add it to the list in runtime/order.py")
        super().add(name, function)
        self._plugs = {known: self._plugs[known] for known in self.order if known in self._plugs}
