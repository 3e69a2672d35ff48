"""Running a protocol: get an embedding for each face that it names, then score them."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.faces.archives import EvenSample, finder_for_archive
from data_tools.faces.face import Face
from data_tools.progress import note
from data_tools.protocols.kinds import PhotoSearch, Protocol, TemplateProtocol
from data_tools.protocols.search import people_in
from prn_keras.embedding.embedder import Embedder
from prn_keras.evaluation.breakdowns import score_by_pose
from prn_keras.evaluation.identification import Identification
from prn_keras.evaluation.janus import score_templates
from prn_keras.evaluation.resume_cache import ResumeCache, face_key
from prn_keras.evaluation.scored import Scored
from prn_keras.evaluation.verification import score_pairs


def score(protocol: Protocol, rows: np.ndarray) -> Scored:
    if isinstance(protocol, TemplateProtocol):
        return score_templates(protocol, rows)
    if isinstance(protocol, PhotoSearch):
        return score_search(protocol, rows)
    return score_pairs(protocol, rows)


def score_search(protocol: PhotoSearch, rows: np.ndarray) -> Scored:
    """The figures of a user's own search: 1:N, and 1:1 across the probes and the gallery.

    A person's distance is that of their nearest gallery photo, as in `prn identify`.
    """
    scored = score_pairs(protocol, rows)
    probes, gallery = slice(protocol.probes), slice(protocol.probes, None)
    people = np.array(people_in(scored.names))
    found = Identification.search(rows[gallery], people[gallery], rows[probes], people[probes])
    scored.searches = {"Probes with a mate": found}
    scored.probe_scores = [found.columns(scored.names[probes], scored.names[gallery])]
    scored.figures |= found.figures() | {
        "cmc": [found.rank(n) for n in range(1, found.last_rank() + 1)],
        "probes": protocol.probes,
        "strangers": int(np.sum(found.ranks == 0)),
        "gallery_people": len(set(people[gallery])),
    }
    return scored


def score_model(
    protocol: Protocol, embedder: Embedder, cache: ResumeCache
) -> tuple[Scored, np.ndarray]:
    """Embeds the protocol's photos. Returns their scores, and each photo's embedding."""
    is_archive = protocol.photos[0].is_crop
    if is_archive:
        finder = finder_for_archive(embedder.finder, EvenSample(protocol.photos).photos)
        embedder = replace(embedder, finder=finder)
    rows, yaw = _embed_once(protocol, embedder, cache)
    scored = score(protocol, rows)
    scored.figures["missing_faces"] = int(np.isnan(yaw).sum())
    if not (isinstance(protocol, TemplateProtocol) or getattr(protocol, "videos", None)):
        bands = score_by_pose(protocol, rows, yaw)
        # Evaluations without `yaw_of` went by the supplement's formula, and are not comparable.
        scored.figures["by_pose"] = {
            name: each | {"yaw_of": "head"} for name, each in bands.items()
        }
    if is_archive:
        scored.figures["aligned_again"] = not embedder.finder.trusts_crops
    cache.remove()
    return scored, rows


def _embed_once(
    protocol: Protocol, embedder: Embedder, cache: ResumeCache
) -> tuple[np.ndarray, np.ndarray]:
    """A row and the head's yaw for each photo. No pair is dropped, so an unreadable one fails."""
    photos = protocol.photos
    places = defaultdict(list)
    for n, photo in enumerate(photos):
        places[face_key(photo)].append(n)  # a .bin holds many of its images several times
    rows = np.empty((len(photos), embedder.size), np.float32)
    yaw = np.empty(len(photos))
    for key, row, angle in cache.stored():
        at = places.pop(key, [])
        rows[at], yaw[at] = row, angle

    left = [photos[at[0]] for at in places.values()]
    skipped: dict[str, str] = {}
    key_of = dict(zip((photo.name for photo in left), places, strict=True))
    turned = []
    try:
        for batch in embedder.in_batches(left, skipped, central_crop=protocol.central_crop):
            made = [(key_of[photo.name], row, _head_yaw(face)) for photo, face, row in batch]
            for key, row, angle in made:
                rows[places[key]], yaw[places[key]] = row, angle
            cache.add(made)
            turned += [photo.name for photo, face, _ in batch if face.turn]
    finally:
        cache.save()
    if skipped:
        raise InputError(
            first_of([f"{p.place}: {skipped[p.name]}" for p in left if p.name in skipped])
        )
    if turned:
        note(f"A photo was turned, and its face is set upright: {first_of(turned)}")
    return rows, yaw


def _head_yaw(face: Face) -> float:
    return face.head_pose.yaw if face.head_pose else np.nan
