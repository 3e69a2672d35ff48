"""The figures of the IJB benchmarks: the columns of the PRN paper's Tables 4 and 5."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from data_tools.protocols.kinds import TemplateProtocol, Templates
from prn_keras.evaluation.identification import Identification
from prn_keras.evaluation.scored import Scored
from prn_keras.evaluation.templates import listed_distances, pool
from prn_keras.evaluation.verification import roc_figures
from prn_keras.scores.metrics import Roc
from prn_keras.scores.pairs import Pairs


def score_templates(protocol: TemplateProtocol, rows: np.ndarray) -> Scored:
    compared = [pairs.templates for pairs in protocol.comparisons.values()]
    ids = np.concatenate([np.empty(0, int), *(each.ids for each in compared)])
    faces = np.concatenate([np.empty(0, int), *(each.faces[each.starts[:-1]] for each in compared)])
    (names, once), lists = np.unique(ids, return_index=True), []
    for name, listed in protocol.comparisons.items():
        distances = listed_distances(pool(listed.templates, rows), listed.first, listed.second)
        number = np.searchsorted(names, listed.templates.ids).astype(np.int32)
        lists.append(
            Pairs(number[listed.first], number[listed.second], listed.same, distances, None, name)
        )
    curves = {pairs.list: pairs.roc() for pairs in lists}

    searches = _search(protocol, rows)
    probe_scores = (
        {"list": name} | searches[name].columns(search.probes.ids, search.gallery.ids)
        for name, search in protocol.searches.items()
    )
    figures = _verification_figures(list(curves.values())) if curves else {}
    figures |= _identification_figures(list(searches.values())) if searches else {}
    return Scored(figures, curves, names, faces[once], lambda: lists, searches, probe_scores)


def _search(protocol: TemplateProtocol, rows: np.ndarray) -> dict[str, Identification]:
    results = {}
    pooled: Templates | None = None
    for name, search in protocol.searches.items():
        if search.probes is not pooled:  # IJB-B's galleries share their probes
            pooled, probes = search.probes, pool(search.probes, rows)
        gallery = pool(search.gallery, rows)
        results[name] = Identification.search(
            gallery, search.gallery_subjects, probes, search.probe_subjects
        )
    return results


def _verification_figures(curves: Sequence[Roc]) -> dict[str, Any]:
    each = [roc_figures(roc) for roc in curves]
    return {
        **_mean_and_deviation("tar_at_far", [figures["tar_at_far"] for figures in each]),
        **{key: float(np.mean([figures[key] for figures in each])) for key in ("auc", "eer")},
        **{key: sum(figures[key] for figures in each) for key in ("pairs", "same_pairs")},
        "splits": len(each),
    }


def _identification_figures(searches: Sequence[Identification]) -> dict[str, Any]:
    each = [search.figures() for search in searches]
    return {
        **_mean_and_deviation("tpir_at_fpir", [figures["tpir_at_fpir"] for figures in each]),
        **_mean_and_deviation("rank", [figures["rank"] for figures in each]),
        "galleries": len(searches),
    }


def _mean_and_deviation(name: str, each: Sequence[dict[str, float | None]]) -> dict[str, Any]:
    """A rate is None unless every split resolves it."""
    rates = {key: np.array([figures[key] for figures in each], float) for key in each[0]}
    return {
        name + suffix: {k: None if np.isnan(v).any() else float(over(v)) for k, v in rates.items()}
        for suffix, over in (("", np.mean), ("_std", np.std))
    }
