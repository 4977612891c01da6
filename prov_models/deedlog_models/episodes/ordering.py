"""Graph algorithms for dependencies. None recurses, so no chain is too deep."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
Edges = Callable[[K], Iterable[K]]


def causal_order(rank: Mapping[K, int], parents: Edges[K]) -> list[K]:
    """Sort nodes with parents first, then by rank. Nodes on or after a cycle are left out."""
    keys = sorted(rank, key=rank.__getitem__)
    children = defaultdict(list)
    waiting = [0] * len(keys)
    for position, key in enumerate(keys):
        for parent in parents(key):
            children[parent].append(position)
            waiting[position] += 1
    ready = [position for position, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(key := keys[heapq.heappop(ready)])
        for child in children[key]:
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, child)
    return order


def reachable(starts: Iterable[K], edges: Edges[K]) -> Iterator[K]:
    """`starts` and all that they lead to, each once."""
    stack = list(dict.fromkeys(starts))
    seen = set(stack)
    while stack:
        yield (key := stack.pop())
        for other in edges(key):
            if other not in seen:
                seen.add(other)
                stack.append(other)


def components(starts: Iterable[K], edges: Edges[K]) -> dict[K, int]:
    """A number for each reachable node, shared by those on one cycle (Tarjan, 1972)."""
    number: dict[K, int] = {}
    low: dict[K, int] = {}
    component: dict[K, int] = {}
    open_nodes: list[K] = []
    path: list[tuple[K, Iterator[K]]] = []

    def enter(key: K) -> None:
        number[key] = low[key] = len(number)
        open_nodes.append(key)
        path.append((key, iter(edges(key))))

    for start in starts:
        if start not in number:
            enter(start)
        while path:
            key, rest = path[-1]
            for other in rest:
                if other not in number:
                    enter(other)
                    break
                if other not in component:
                    low[key] = min(low[key], number[other])
            else:
                path.pop()
                if path:
                    low[path[-1][0]] = min(low[path[-1][0]], low[key])
                while low[key] == number[key] and key not in component:
                    component[open_nodes.pop()] = number[key]
    return component
