"""The figures of a user's own search: 1:N, and 1:1 across the probes and the gallery."""

import numpy as np

from data_tools.protocols.kinds import PhotoSearch
from data_tools.protocols.search import person_in
from data_tools.sources.people import name_key
from prn_keras.evaluation.identification import Identification
from prn_keras.evaluation.scored import Scored
from prn_keras.evaluation.verification import score_pairs


def score_search(protocol: PhotoSearch, rows: np.ndarray) -> Scored:
    """A person's distance is that of their nearest gallery photo, as in `prn identify`."""
    scored = score_pairs(protocol, rows)
    probes, gallery = slice(protocol.probes), slice(protocol.probes, None)
    people = np.array([name_key(person_in(name)) for name in scored.names])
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
