"""Average linkage without a matrix of all pairs.

The mean cosine between two groups' faces is the product of their mean embeddings, so a group is
only its mean and its size. Two groups that are each other's nearest are joined, many at a time.
Joining never brings a third group nearer, so the result is that of joining one pair at a time.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from data_tools.progress import counter_if_slow
from prn_keras.evaluation.metrics.all_pairs import bands_of

ROUNDING = 1e-6  # of a cosine in float32


def link(
    rows: np.ndarray,
    threshold: float,
    penalties: np.ndarray | None = None,
    photos: np.ndarray | None = None,
) -> list[list[int]]:
    """Groups of unit `rows`, the largest first, joined while within a mean distance `threshold`.

    The product of two faces' `penalties` is taken off their cosine. Two faces with one
    number in `photos` are two people.
    """
    penalties = np.zeros(len(rows)) if penalties is None else penalties
    groups = _Groups(rows, penalties, np.arange(len(rows)) if photos is None else photos)
    members = [[n] for n in range(len(rows))]
    with counter_if_slow(len(rows), "Grouping", "face") as bar:
        for kept, joined, left in groups.rounds(least=1 - threshold / 2):
            for first, second in zip(kept.tolist(), joined.tolist(), strict=True):
                members[first] += members[second]
                members[second] = []
            bar.update(len(rows) - left - bar.n)
    return sorted((sorted(group) for group in members if group), key=len, reverse=True)


class _Groups:
    """The groups that may still be joined. `names` are the numbers of their first faces.

    Each knows its `nearest` other, their `cosine`, and a `bound` on its cosine with any third.
    Of the faces that share a photo with others, `group_of` and `photo_of` say where each is.
    """

    def __init__(self, rows: np.ndarray, penalties: np.ndarray, photos: np.ndarray) -> None:
        count = len(rows)
        (self.group_of,) = np.nonzero(np.bincount(photos)[photos] > 1)
        self.photo_of = photos[self.group_of]
        self.means = np.column_stack([rows, penalties]).astype(np.float32, copy=False)
        self.signs = np.r_[np.ones(rows.shape[1]), -1].astype(np.float32)
        self.names, self.sizes = np.arange(count), np.ones(count)
        self.nearest = np.arange(count)
        self.cosine, self.bound = np.zeros(count), np.zeros(count)
        self.is_stale = np.ones(count, bool)

    def rounds(self, least: float) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
        """The names of the pairs that each round joins, and how many groups it leaves open."""
        while len(self.names):
            (stale,) = np.nonzero(self.is_stale)
            for block in bands_of(len(stale), len(self.names), "Comparing"):
                self._find_nearest(stale[block])
            is_open = self.cosine >= least
            first, second = self._mutually_nearest(is_open)
            names = self.names[first], self.names[second]
            self._join(first, second)
            is_open[second] = False
            self._keep(is_open)
            yield *names, len(self.names)

    def _find_nearest(self, block: np.ndarray) -> None:
        cosines = (self.means[block] * self.signs) @ self.means.T
        each = np.arange(len(block))
        cosines[each, block] = -np.inf
        if len(self.group_of):
            cosines[self._sharing_a_photo(block)] = -np.inf
        self.nearest[block] = nearest = cosines.argmax(axis=1)
        self.cosine[block] = cosines[each, nearest]
        cosines[each, nearest] = -np.inf
        self.bound[block] = cosines.max(axis=1)
        self.is_stale[block] = False

    def _sharing_a_photo(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of such pairs, among the `block`'s cosines with all groups."""
        shape = len(self.names), self.photo_of.max() + 1
        faces = np.ones(len(self.group_of), bool), (self.group_of, self.photo_of)
        is_in_photo = sparse.csr_array(faces, shape)
        return (is_in_photo[block] @ is_in_photo.T).nonzero()

    def _mutually_nearest(self, is_open: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        each = np.arange(len(self.names))
        first = np.flatnonzero(
            is_open & (self.nearest[self.nearest] == each) & (each < self.nearest)
        )
        if not len(first) and is_open.any():  # ties can make a ring of nearest groups
            first = np.array([self.cosine.argmax()])
        return first, self.nearest[first]

    def _join(self, first: np.ndarray, second: np.ndarray) -> None:
        share = (self.sizes[second] / (self.sizes[first] + self.sizes[second]))[:, None]
        self.means[first] += share * (self.means[second] - self.means[first])
        self.sizes[first] += self.sizes[second]
        becomes = np.arange(len(self.names))
        becomes[second] = first
        self.group_of = becomes[self.group_of]
        # A group whose nearest has grown need not search again while that stays within its bound.
        self.nearest = becomes[self.nearest]
        (changed,) = np.nonzero(np.isin(self.nearest, first))
        self.cosine[changed] = np.einsum(
            "nd,nd->n", self.means[changed] * self.signs, self.means[self.nearest[changed]]
        )
        self.is_stale[changed] = self.cosine[changed] < self.bound[changed] - ROUNDING
        self.is_stale[changed] |= np.isin(changed, self.group_of)  # they may now share a photo
        self.is_stale[first] = True

    def _keep(self, kept: np.ndarray) -> None:
        self.is_stale |= ~kept[self.nearest]
        becomes, stays = np.cumsum(kept) - 1, kept[self.group_of]
        self.nearest = becomes[self.nearest]
        self.group_of, self.photo_of = becomes[self.group_of[stays]], self.photo_of[stays]
        for name in ("means", "names", "sizes", "nearest", "cosine", "bound", "is_stale"):
            setattr(self, name, getattr(self, name)[kept])


def connected(links: np.ndarray, count: int) -> list[list[int]]:
    """The groups of two or more that `links` (N, 2) join, among `count` things."""
    graph = sparse.coo_array((np.ones(len(links), bool), tuple(links.T)), (count, count))
    group = sparse.csgraph.connected_components(graph, directed=False)[1]
    members = defaultdict(list)
    for n in np.flatnonzero(np.bincount(group)[group] > 1).tolist():
        members[group[n]].append(n)
    return list(members.values())
