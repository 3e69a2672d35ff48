"""The people whom two sets share, by their faces."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.faces.archives import finder_for_archive
from data_tools.faces.face import Face
from data_tools.prepared.reading import stored_photos
from data_tools.prepared.store import is_prepared
from data_tools.progress import note
from data_tools.sources.collection import Collection
from prn_keras.curation.likeness import Likeness, Match, matching_people, person_means
from prn_keras.embedding.embedder import Embedder
from prn_keras.scores.all_pairs import MATCHING, check_duration
from prn_keras.scores.spread import Spread, number_names

WRONG_OVERLAPS = 0.001  # for `matching_people`; to miss a shared person is the worse mistake
MOST_EACH = 20  # photos, after which a person's mean hardly moves


@dataclass(frozen=True)
class OtherSet:
    """`labels` say whose each of `rows` is. `faces` has one of each person's, with its path."""

    rows: np.ndarray
    labels: np.ndarray
    faces: dict[str, tuple[str, Face]]

    @classmethod
    def embed(cls, source: Path, embedder: Embedder, our_people: int = 0) -> Self:
        """From a prepared set or anything that `prepare` takes, to compare with `our_people`."""
        if is_prepared(source):
            listed = iter(stored_photos(source))
        else:
            collection = Collection(source)
            collection.people()  # which checks the layout, and takes the sample
            finder = finder_for_archive(embedder.finder, collection.sample.photos)
            listed, embedder = iter(collection), replace(embedder, finder=finder)
        photos, taken = [], Counter[str]()
        for photo in listed:
            taken[photo.person] += 1
            if photo.person and taken[photo.person] <= MOST_EACH:
                photos.append(photo)
        check_duration(
            MATCHING.seconds(our_people * len(taken), embedder.size),
            f"comparing {our_people:,} people with the {len(taken):,} in {source}",
            "give --against a part of them at a time",
        )

        rows, people, faces, skipped = [], [], dict[str, tuple[str, Face]](), dict[str, str]()
        for batch in embedder.in_batches(photos, skipped):
            for photo, face, row in batch:
                rows.append(row)
                people.append(photo.person)
                faces.setdefault(photo.person, (photo.name, face))
        if not faces:
            raise InputError(f"{source}: no photo gave a face")
        if unseen := sorted(set(taken) - set(faces) - {""}):
            note(f"{source}: no face to compare for {first_of(unseen)}")
        return cls(np.array(rows), number_names(people), faces)

    def shared_with(
        self, rows: np.ndarray, labels: np.ndarray, calibrated: Spread | None
    ) -> list[Match]:
        """Each of our people who is here, with the likest of those here. The surest come first."""
        ours, theirs = person_means(rows, labels), person_means(self.rows, self.labels)
        if len(ours) > len(theirs):
            likeness = Likeness.of(rows, labels, calibrated)
        elif len(theirs) > 1 or calibrated:
            likeness = Likeness.of(self.rows, self.labels, calibrated)
        else:
            raise InputError("a model with no calibration needs a set of two people or more")
        best: dict[int, Match] = {}
        matches = matching_people(ours, theirs, likeness, WRONG_OVERLAPS)
        for match in sorted(matches, key=lambda match: -match.cosine):
            best.setdefault(match.ours, match)
        return list(best.values())
