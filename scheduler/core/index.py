"""Sorted indexes, so that a decision does not scan the cluster."""

from bisect import bisect_left, insort
from collections.abc import Hashable, Iterator
from itertools import takewhile
from typing import Generic, TypeVar

from scheduler.core.amounts import Amounts

Item = TypeVar("Item", bound=Hashable)
Key = tuple[float, ...]


class SortedIndex(Generic[Item]):
    """Items in the order of their keys, which must be unique. Do not change it while iterating."""

    def __init__(self) -> None:
        self._sorted: list[Key] = []
        self._keys: dict[Item, Key] = {}
        self._items: dict[Key, Item] = {}

    def __len__(self) -> int:
        return len(self._sorted)

    def __contains__(self, item: Item) -> bool:
        return item in self._keys

    def __iter__(self) -> Iterator[Item]:
        return map(self._items.__getitem__, self._sorted)

    def __getitem__(self, position: int) -> Item:
        return self._items[self._sorted[position]]

    def put(self, item: Item, key: Key) -> None:
        if (old := self._keys.get(item)) != key:
            if old is not None:
                del self._sorted[bisect_left(self._sorted, old)], self._items[old]
            insort(self._sorted, key)
            self._keys[item], self._items[key] = key, item

    def discard(self, item: Item) -> None:
        if (key := self._keys.pop(item, None)) is not None:
            del self._sorted[bisect_left(self._sorted, key)], self._items[key]


class RoomIndex(SortedIndex[Item]):
    """Keyed by free amounts and a tie-break. With no GPU idle, the largest share left of one stands first."""

    def emptiest(self, need: Amounts) -> Iterator[Item]:
        """The items with enough GPUs for the need, those with most room first."""
        return (
            self._items[key] for key in takewhile(lambda key: key[0] >= need.gpus, reversed(self._sorted))
        )

    def fitting(self, need: Amounts) -> Iterator[Item]:
        """The items with room for the need, tightest first."""
        keys = self._sorted
        position = bisect_left(keys, (need.gpus,))
        while position < len(keys):
            key = keys[position]
            if key[1] < need.cpu_milli:
                position = bisect_left(keys, (key[0], need.cpu_milli))
            elif key[2] < need.memory_mib:
                position = bisect_left(keys, (key[0], key[1], need.memory_mib))
            else:
                if key[3] >= need.tasks and key[4] >= need.ports:
                    yield self._items[key]
                position += 1
