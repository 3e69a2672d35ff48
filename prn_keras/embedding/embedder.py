"""From photos to embeddings, with faces prepared exactly as the model's training set was."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from data_tools.faces.face import Face, face_inputs
from data_tools.faces.finder import NO_FACE, Finder, Skip
from data_tools.faces.options import FindingOptions
from data_tools.photos.decoding import UnreadablePhoto
from data_tools.photos.photo import Photo
from data_tools.prepared.reading import faces_for
from data_tools.progress import progress
from prn_keras.embedding.embeddings_file import Maker, check_rows
from prn_keras.embedding.networks import Model, open_model
from prn_keras.embedding.results import Embedded
from prn_keras.scores.distances import unit_rows

BATCH_SIZE = 32


def embed_faces(network: Callable, faces: Sequence[Face], mirror: bool = False) -> np.ndarray:
    blocks = []
    # Even batches, because oneDNN is very slow on a last batch of one.
    for numbers in np.array_split(np.arange(len(faces)), math.ceil(len(faces) / BATCH_SIZE)):
        batch = [faces[n] for n in numbers]
        rows = network(face_inputs(batch))
        blocks.append(
            unit_rows(rows + network(face_inputs(batch, mirrored=True))) if mirror else rows
        )
    return np.concatenate(blocks, dtype=np.float32)


@dataclass(frozen=True)
class Embedder:
    """`network` turns a batch of inputs into rows of `size` numbers; `finder` makes its faces.

    With `mirror`, each face's embedding is averaged with its mirror image's.
    """

    network: Callable[[dict[str, np.ndarray]], np.ndarray]
    size: int
    finder: Finder
    maker: Maker
    mirror: bool = False

    @classmethod
    def load(
        cls,
        model: Path,
        feature: str = "embedding",
        mirror: bool = False,
        options: FindingOptions | None = None,
    ) -> Self:
        return cls.of(open_model(model, feature), feature, mirror, options)

    @classmethod
    def of(
        cls,
        model: Model,
        feature: str = "embedding",
        mirror: bool = False,
        options: FindingOptions | None = None,
    ) -> Self:
        about = model.description
        finder = Finder.for_model(about["preparation"], options)
        finder = replace(finder, needs_landmarks=about["model"] != "A")
        maker = Maker(about.get("fingerprint"), feature)
        # A model that averages with the mirror image itself would only do so twice.
        return cls(model.embed, model.size, finder, maker, mirror and not about.get("mirror"))

    def embed_faces(self, faces: Sequence[Face]) -> np.ndarray:
        if not faces:
            return np.empty((0, self.size), np.float32)
        return embed_faces(self.network, faces, self.mirror)

    def in_batches(
        self, photos: Sequence[Photo], skipped: dict[str, str], **search: Any
    ) -> Iterator[list[tuple[Photo, Face, np.ndarray]]]:
        """Photos with their main faces and embeddings. The others' reasons go into `skipped`.

        `search` is the `Finder`'s `central_crop` and `thorough`.
        """

        def with_faces() -> Iterator[tuple[Photo, Face]]:
            found = faces_for(photos, replace(self.finder, **search))
            for photo, face in _shown(found, len(photos), BATCH_SIZE):
                if isinstance(face, Skip):
                    skipped[photo.name] = face.reason
                else:
                    yield photo, face

        waiting = with_faces()
        while batch := list(islice(waiting, BATCH_SIZE)):
            rows = self.embed_faces([face for _, face in batch])
            check_rows(rows, [photo.name for photo, _ in batch], "the model")
            yield [(photo, face, row) for (photo, face), row in zip(batch, rows, strict=True)]

    def main_faces(
        self, photos: Sequence[Photo], visit: Callable[[Face], None] | None = None, **search: Any
    ) -> Embedded:
        """`visit` is called with each face, since the result keeps none."""
        result, rows = Embedded(), np.empty((len(photos), self.size), np.float32)
        for photo, face, row in chain.from_iterable(
            self.in_batches(photos, result.skipped, **search)
        ):
            rows[len(result.paths)] = row
            result.paths.append(photo.name)
            result.boxes.append(face.box)
            if visit:
                visit(face)
            if face.pose is None and not photo.skips_detection:
                result.undetected.append(photo.name)
            if face.turn:
                result.turned[photo.name] = face.turn
            if face.faces_in_photo > 1:
                result.several_faces[photo.name] = face.faces_in_photo
        result.embeddings = rows[: len(result.paths)]
        return result

    def every_face(self, photos: Sequence[Photo]) -> Embedded:
        finder, result, blocks = replace(self.finder, thorough=True), Embedded(), []
        for photo in _shown(photos, len(photos), 1):
            try:
                faces, reason = finder.all_faces(photo), NO_FACE
            except UnreadablePhoto as error:
                faces, reason = [], error.reason
            blocks.append(self.embed_faces(faces))
            result.paths += [f"{photo.name}#{n + 1}" for n in range(len(faces))]
            result.boxes += [face.box for face in faces]
            if not faces:
                result.skipped[photo.name] = reason
        result.embeddings = np.concatenate(blocks) if blocks else self.embed_faces([])
        return result


def _shown(items: Iterable[Any], total: int, quick: int) -> Iterable[Any]:
    return progress(items, total, "Embedding", "photo") if total > quick else items
