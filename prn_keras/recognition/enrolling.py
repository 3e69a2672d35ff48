"""From labelled people, as photos or as embeddings, to a gallery or a calibration."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_tools.errors import InputError
from data_tools.faces.face import Face
from data_tools.photos.photo import Photo
from data_tools.prepared.reading import stored_photos
from data_tools.prepared.store import is_prepared
from data_tools.progress import note
from data_tools.sources.folder import list_photos
from data_tools.sources.people import UNKNOWN, check_people
from prn_keras.embedding.embedder import Embedder
from prn_keras.embedding.embeddings_file import EmbeddingsFile, Maker
from prn_keras.embedding.results import a_few
from prn_keras.embedding.videos import embed_media
from prn_keras.recognition.gallery import Gallery, people_in
from prn_keras.runs.folder import run_of
from prn_keras.runs.people import TrainedOn
from prn_keras.scores.calibration import MOST_FACES, Calibration, CannotCalibrate
from prn_keras.scores.spread import number_names, sample_of


def gallery_from_folder(
    folder: Path, embedder: Embedder, calibration: Calibration | None = None
) -> Gallery:
    """Of each photo's main face, and each video's main track."""
    listed, notes = _peoples_photos(folder, videos=True)
    found = embed_media(listed, embedder, calibration, all_tracks=False)
    if not found.paths:
        raise _no_faces(folder)
    person_of = {each.name: each.person for each in listed}
    return Gallery(
        [person_of[found.source_of(path)] for path in found.paths],
        found.embeddings,
        notes + found.notes(),
        maker=embedder.maker,
        agreements=[found.agreements.get(path, 1.0) for path in found.paths],
    )


def count_faces(source: Gallery | Path) -> int:
    """How many a gallery will have, before any is embedded. A video counts as one."""
    if isinstance(source, Gallery):
        return len(source)
    if source.is_file():
        return len(EmbeddingsFile(source, may_be_empty=True).paths)
    return len(_peoples_photos(source, videos=True)[0])


def check_embedded_by(embedder: Embedder, gallery: Gallery, trust_embeddings: bool) -> None:
    size = gallery.embeddings.shape[1] if len(gallery) else embedder.size
    is_trusted = trust_embeddings or not gallery.unverified_file
    name = gallery.unverified_file or "the gallery"
    _check_made_by(embedder, gallery.maker, size, name, is_trusted, "gallery")


def open_embedded_by(
    embedder: Embedder, file: Path, trust_embeddings: bool, role: str = "photos"
) -> EmbeddingsFile:
    """An embeddings file that is this model's. `role` is for messages."""
    stored = EmbeddingsFile(file)
    _check_made_by(embedder, stored.maker, stored.size, file, trust_embeddings, role)
    return stored


def _check_made_by(
    embedder: Embedder, theirs: Maker, size: int, name: object, is_trusted: bool, role: str
) -> None:
    """Another model's embeddings are meaningless here, even if they are as long."""
    ours = embedder.maker
    if size != embedder.size:
        raise InputError(
            f"{name}: has embeddings of {size} numbers, and this model gives "
            f"{embedder.size}; embed the {role} with this model"
        )
    is_known = ours.fingerprint and theirs.fingerprint
    if theirs.feature != ours.feature or (is_known and theirs != ours):
        is_feature = theirs.feature != ours.feature
        made = f"--feature {theirs.feature}" if is_feature else f"model {theirs.fingerprint}"
        raise InputError(f"{name}: was embedded by another model ({made}); embed it with this one")
    if not (is_known or is_trusted):
        which = "this model" if theirs.fingerprint else "it"
        raise InputError(
            f"{name}: may be another model's, as {which} has no fingerprint; "
            "give the photos, or add --trust-embeddings if this model made it"
        )


def calibration_from(
    source: Gallery | Path, embedder: Embedder, model: Path, far: float, trust_embeddings: bool
) -> tuple[Calibration, list[str]]:
    """And what a user should be told. `source` may be a folder or an embeddings file."""
    if isinstance(source, Gallery):
        check_embedded_by(embedder, source, trust_embeddings)
        known = source.snapshot().of_photos()
        chosen, notes = _new_faces(known.people, model)
        people = [known.people[n] for n in chosen]
        return Calibration.of_embeddings(known.rows[chosen], people, far), notes

    if source.is_file():
        stored = open_embedded_by(embedder, source, trust_embeddings, "gallery")
        everyone = np.array(people_in(stored), object)
        (usable,) = np.nonzero((everyone != UNKNOWN) & ~stored.is_track())
        chosen, notes = _new_faces(everyone[usable].tolist(), model)
        rows, people = stored.rows_at(usable[chosen]), everyone[usable[chosen]].tolist()
        return Calibration.of_embeddings(rows, people, far), notes

    photos, loose = _peoples_photos(source)
    chosen, notes = _new_faces([photo.person for photo in photos], model)
    faces: list[Face] = []
    found = embedder.main_faces([photos[n] for n in chosen], visit=faces.append)
    if not found.paths:
        raise _no_faces(source)
    person_of = {photos[n].name: photos[n].person for n in chosen}
    people = [person_of[path] for path in found.paths]
    calibration = Calibration.measure(embedder.embed_faces, faces, found.embeddings, people, far)
    return calibration, loose + notes + found.notes()


def _new_faces(people: Sequence[str], model: Path) -> tuple[np.ndarray, list[str]]:
    """The numbers of the faces to calibrate on, and a note if any people are left out.

    A model sets its own training people further apart than it does strangers.
    """
    everyone, run = set(people), run_of(model)
    seen = set(filter(TrainedOn.read(run).includes, everyone)) if run else set()
    if seen and len(everyone - seen) < 2:
        raise CannotCalibrate(
            f"the model trained on {len(seen)} of these {len(everyone)} people, by name; "
            "calibrate it on others"
        )
    new = np.flatnonzero([person not in seen for person in people])
    notes = [f"Left out {len(seen)} people whom the model trained on"] if seen else []
    chosen = new[sample_of(number_names(people)[new], MOST_FACES)]
    if len(chosen) < len(new):
        note(f"Calibrating on a sample of {len(chosen):,} of the {len(new):,} faces")
    return chosen, notes


def _peoples_photos(folder: Path, videos: bool = False) -> tuple[list[Photo], list[str]]:
    """Of a folder per person or a prepared set; and notes on the photos that are no one's."""
    if is_prepared(folder):
        photos = stored_photos(folder)
    else:
        photos = list(list_photos(folder, videos, with_progress=True))
    check_people(folder, (photo.person for photo in photos), (photo.name for photo in photos))
    loose = [f"Skipped {p.name}: not in a person's folder" for p in photos if not p.person]
    if len(loose) == len(photos):
        raise _no_faces(folder)
    return [photo for photo in photos if photo.person], a_few(loose, "are in no person's folder")


def _no_faces(folder: Path) -> InputError:
    return InputError(f"{folder}: no faces in a folder per person, as in {folder}/name/1.jpg")
