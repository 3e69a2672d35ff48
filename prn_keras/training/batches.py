"""Which faces train and which validate, and batches as a pure function of seed, stage and step."""

import math
import zlib
from collections.abc import Callable, Iterator

import numpy as np

from data_tools.augmentation import low_resolution
from data_tools.errors import InputError
from data_tools.landmarks import mirror_points
from data_tools.prepared_set import PreparedSet
from prn_keras.training.class_filter import people_to_keep
from prn_keras.training.config import Config

Batch = dict[str, np.ndarray]


def hold_out(labels: np.ndarray, share: float) -> np.ndarray:
    """True for the validation faces: `share` of each person's, rounded, but never their last one.

    The choice ignores the run's seed, so runs that share a backbone share its validation faces.
    """
    counts = np.bincount(labels)
    held = np.minimum(np.floor(share * counts + 0.5), counts - 1)
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    place_in_person = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    is_held = np.zeros(len(labels), bool)
    is_held[order] = place_in_person < held[labels[order]]
    return is_held


def sample_faces(
    rng: np.random.Generator, counts: np.ndarray, batch_size: int, faces_per_person: int
) -> np.ndarray:
    """A P×K batch, as positions in a list of faces sorted by person; `counts` is faces a person.

    People are drawn in proportion to their faces, so each face is seen about equally often. Someone
    with fewer than K faces gives those they have, and further people fill the batch. A face
    repeats only when there are too few people for that.
    """
    starts, weights = np.cumsum(counts) - counts, counts / counts.sum()
    chosen: list[int] = []
    while len(chosen) < batch_size:
        for person in rng.choice(len(counts), min(len(counts), batch_size), False, weights):
            take = min(faces_per_person, counts[person], batch_size - len(chosen))
            chosen.extend(starts[person] + rng.choice(counts[person], take, replace=False))
            if len(chosen) == batch_size:
                break
    return np.array(chosen)


class Batches:
    """Batches of `labels`, `landmarks`, `pose`, and `image` or, once cached, `feature_map`."""

    def __init__(self, prepared: PreparedSet, config: Config) -> None:
        self._prepared, self._config = prepared, config
        index = prepared.index()
        if (found := len(index.people)) < 2:
            raise InputError(f"{prepared.folder}: training needs two people or more, not {found}")
        people_kept = people_to_keep(index, config.class_filter)
        kept = people_kept[index.labels]
        self.people, self.faces = int(people_kept.sum()), int(kept.sum())
        self.people_in_set, self.faces_in_set = len(index.people), len(index.ids)

        self._ids, self._labels = index.ids[kept], (np.cumsum(people_kept) - 1)[index.labels[kept]]
        # Chosen before the filter, which would otherwise change the choice.
        is_held = hold_out(index.labels, config.validation_share)[kept]
        by_person = np.argsort(self._labels, kind="stable")
        self.training_faces = by_person[~is_held[by_person]]
        self.validation_faces = np.random.default_rng(0).permutation(np.flatnonzero(is_held))
        self._counts = np.bincount(self._labels[self.training_faces])
        self._maps: np.ndarray | None = None

    def training(self, stage: str, step: int) -> Batch:
        config = self._config
        rng = np.random.default_rng([config.seed, zlib.crc32(stage.encode()), step])
        chosen = sample_faces(rng, self._counts, config.batch_size, config.faces_per_person)
        mirrored = config.mirror & (rng.random(len(chosen)) < 0.5)

        def degrade(image: np.ndarray) -> np.ndarray:
            return low_resolution(image, rng) if rng.random() < config.low_resolution else image

        return self._load(self.training_faces[chosen], mirrored, self._maps, degrade)

    def validation(self, most: int | None = None, *, images: bool = False) -> Iterator[Batch]:
        """The held-out faces, unmirrored. `max_steps` caps their batches as it does training's."""
        faces = self.validation_faces[:most]
        for chunk in self._even_chunks(faces)[: self._config.max_steps]:
            yield self._load(chunk, np.zeros(len(chunk), bool), None if images else self._maps)

    @property
    def maps_to_cache(self) -> int:
        return self.faces * (1 + self._config.mirror)

    def cache_maps(
        self, backbone: Callable[[np.ndarray], np.ndarray], map_shape: tuple[int, ...]
    ) -> Iterator[int]:
        """Run the frozen backbone on each face and its mirror image, yielding for each map made."""
        maps = np.empty((self.maps_to_cache, *map_shape), np.float32)
        for rows in self._even_chunks(np.arange(len(maps))):
            mirrored, faces = np.divmod(rows, self.faces)
            maps[rows] = backbone(self._load(faces, mirrored == 1, None)["image"])
            yield from rows
        self._maps = maps

    def _even_chunks(self, items: np.ndarray) -> list[np.ndarray]:
        """Even, because a last batch of one is very slow (see `copies_to_run`)."""
        chunks = math.ceil(len(items) / self._config.batch_size)
        return np.array_split(items, chunks) if chunks else []

    def _load(
        self,
        faces: np.ndarray,
        mirrored: np.ndarray,
        maps: np.ndarray | None,
        augment: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> Batch:
        stored = self._prepared.faces(self._ids[faces])
        landmarks = np.stack([face.landmarks for face in stored])
        landmarks[mirrored] = mirror_points(landmarks[mirrored], self._prepared.preparation.size)
        pose = np.array([face.pose or (0, 0, 0) for face in stored], np.float32)
        pose[mirrored, :2] *= -1  # roll and yaw
        batch = {
            "labels": self._labels[faces].astype(np.int32),
            "landmarks": landmarks,
            "pose": pose,
        }
        if maps is not None:
            return batch | {"feature_map": maps[faces + mirrored * self.faces]}
        images = np.stack([augment(face.image) for face in stored])
        images[mirrored] = images[mirrored, :, ::-1]
        return batch | {"image": images.astype(np.float32) / 255}
