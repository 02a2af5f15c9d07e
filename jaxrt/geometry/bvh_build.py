"""Builds a bounding volume hierarchy on the host, a level at a time, with array operations.

Boxes are put in Morton order and merged bottom-up into a binary tree, by the locally ordered clustering
of Meister and Bittner (2018). That tree is then collapsed, top-down, into wide nodes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

WIDTH = 16  # children of a node; LLVM would unroll the test of fewer rather than vectorise it
REACH = 8  # how far along the Morton order a cluster looks for its partner
MOST_ROUNDS = 128  # then neighbours are paired regardless, which bounds the time
MOST_DEPTH = 23


class Tree(NamedTuple):
    """The arrays of a `Bvh`, whose root is node 0, and its leaves."""

    boxes: np.ndarray
    links: np.ndarray
    leaves: np.ndarray  # (leaves, leaf size): the given boxes in each, with repeats to fill it

    def renumbered(self, first_node: int, leaf_numbers: np.ndarray) -> np.ndarray:
        """Its links, for a place among other trees or with other names for its leaves."""
        children = self.links >> 4
        children = np.where(children < 0, ~leaf_numbers[np.maximum(~children, 0)], children + first_node)
        return children.astype(np.int32) << 4 | self.links & WIDTH - 1


def build_tree(low: np.ndarray, high: np.ndarray, leaf_size: int, rounds: int = MOST_ROUNDS) -> Tree:
    """`low` and `high` are float32, of shape (3, boxes)."""
    binary = _cluster(low, high, rounds)
    share = _best_shares(binary, leaf_size)
    large = np.append(binary.count > leaf_size, False)  # -1, an empty slot, reads the last
    levels, roots = [], np.array([len(binary.count) - 1])
    while roots.size:
        levels.append(binary.opened(roots, WIDTH, lambda cluster, slots: share[slots - 1, cluster]))
        roots = levels[-1][large[levels[-1]]]
    if len(levels) > MOST_DEPTH and rounds:
        return build_tree(low, high, leaf_size, rounds=0)  # a balanced tree

    slots = np.concatenate(levels)
    inner, leaf = large[slots], (slots >= 0) & ~large[slots]
    children = np.where(inner, np.cumsum(inner).reshape(slots.shape), -np.cumsum(leaf, dtype=int).reshape(slots.shape))
    bounds = binary.bounds.take(slots, axis=1)
    lows, highs = np.where(slots >= 0, bounds[:3], np.inf), np.where(slots >= 0, -bounds[3:], -np.inf)
    octants = 1 - 2 * (np.arange(8)[:, None] >> np.arange(3) & 1)
    farthest_first = np.argsort(np.einsum("oa,anc->noc", octants.astype(np.float32), bounds[3:] - bounds[:3]))
    first_half = np.where(binary.count > 1, binary.count[binary.halves[0]], 0)
    leaves = binary.opened(slots[leaf], leaf_size, lambda cluster, _: first_half[cluster])
    return Tree(
        boxes=np.stack([lows, highs]).transpose(2, 0, 1, 3),
        links=(np.take_along_axis(children[:, None], farthest_first, 2) << 4 | np.argsort(farthest_first)).astype(
            np.int32
        ),
        leaves=np.where(leaves >= 0, leaves, leaves[:, :1]),
    )


@dataclass(frozen=True)
class _Binary:
    """Clusters: first the given boxes, and last the root."""

    bounds: np.ndarray  # low and then -high, so that a union is one minimum: (6, clusters)
    halves: np.ndarray  # (2, clusters)
    count: np.ndarray
    rounds: list[slice]  # the clusters made in each

    def opened(
        self, roots: np.ndarray, width: int, share: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """A row of clusters for each root, with -1 in spare slots.

        `share(cluster, slots)` is how many of a cluster's slots go to its first half, or 0 to leave it whole.
        """
        table = np.full(len(roots) * width, -1, np.int32)
        place, clusters, slots = np.arange(len(roots)) * width, roots, np.full(len(roots), width)
        while place.size:
            first = share(clusters, slots)
            whole = first == 0
            table[place[whole]] = clusters[whole]
            place, clusters, slots, first = place[~whole], clusters[~whole], slots[~whole], first[~whole]
            place, slots = np.concatenate([place, place + first]), np.concatenate([first, slots - first])
            clusters = self.halves.take(clusters, axis=1).ravel()
        return table.reshape(-1, width)


def _best_shares(binary: _Binary, leaf_size: int) -> np.ndarray:
    """For 1 to WIDTH slots and each cluster, the split that makes the nodes' total area least (Ylitie et al., 2017).

    A node's area is the chance that a ray enters it.
    """
    large = binary.count > leaf_size
    column = np.cumsum(large) * large  # leaves share column 0: they cost the same however the nodes are cut
    cost, share = np.zeros((WIDTH, column[-1] + 1), np.float32), np.zeros((WIDTH, large.size), np.int8)
    for made in binary.rounds:
        clusters = made.start + np.flatnonzero(large[made])
        a, b = (cost.take(column[half[clusters]], axis=1) for half in binary.halves)
        split, first = np.full_like(a, np.inf), np.zeros(a.shape, np.int8)
        for given in range(1, WIDTH):
            both = a[given - 1] + b[:-given]
            np.putmask(first[given:], both < split[given:], given)
            np.minimum(split[given:], both, out=split[given:])
        whole = split[-1] + _area(binary.bounds.take(clusters, axis=1))
        cost[:, column[clusters]], share[:, clusters] = np.minimum(split, whole), first * (split <= whole)
    return share


def _cluster(low: np.ndarray, high: np.ndarray, rounds: int) -> _Binary:
    made = low.shape[1]
    size = 2 * made - 1
    tree = _Binary(np.empty((6, size), np.float32), np.zeros((2, size), np.int32), np.ones(size, np.int32), [])
    tree.bounds[:, :made] = np.concatenate([low, -high])
    active = _morton_order(low + high)
    bounds = tree.bounds.take(active, axis=1)
    while active.size > 1:
        places = np.arange(active.size)
        partner = _partners(bounds) if len(tree.rounds) < rounds else np.minimum(places ^ 1, places[-1])
        first = np.flatnonzero((partner[partner] == places) & (places < partner))
        second, new = partner[first], slice(made, made := made + first.size)
        tree.rounds.append(new)
        tree.halves[:, new] = active[first], active[second]
        tree.count[new] = tree.count[active[first]] + tree.count[active[second]]
        tree.bounds[:, new] = bounds[:, first] = np.minimum(bounds.take(first, axis=1), bounds.take(second, axis=1))
        active[first] = np.arange(new.start, new.stop)
        kept = np.delete(places, second)
        active, bounds = active[kept], bounds.take(kept, axis=1)
    return tree


def _partners(bounds: np.ndarray) -> np.ndarray:
    """For each cluster, the near one with which it makes the smallest box.

    Areas are rounded, and ties go to the nearest and then to alternate pairs. Otherwise a row of evenly
    growing boxes would all look the same way, and only one pair would merge in each round.
    """
    size = bounds.shape[1]
    best, places = np.full(size, 2**31 - 1, np.int32), np.arange(size, dtype=np.int32)
    for step in range(1, min(REACH + 1, size)):
        cost = _area(np.minimum(bounds[:, :-step], bounds[:, step:])).view(np.int32) & 0x7FFC0000
        cost |= step << 2 | (places[:-step] // step & 1) << 1
        np.minimum(best[:-step], cost, out=best[:-step])
        np.minimum(best[step:], cost | 1, out=best[step:])
    return places + (best >> 2 & 0xFF) * (1 - 2 * (best & 1))


def _area(bounds: np.ndarray) -> np.ndarray:
    x, y, z = bounds[:3] + bounds[3:]
    return x * (y + z) + y * z


def _morton_order(points: np.ndarray) -> np.ndarray:
    offsets = points - points.min(axis=1, keepdims=True).astype(float)
    cells = (offsets * ((2**21 - 1) / (offsets.max() or 1))).astype(np.int64)
    spread = sum((np.arange(2**11) >> bit & 1) << 3 * bit for bit in range(11))
    x, y, z = np.take(spread, cells & 2**11 - 1) | np.take(spread, cells >> 11) << 33
    return np.argsort(x << 2 | y << 1 | z)
