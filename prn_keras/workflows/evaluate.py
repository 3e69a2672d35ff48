"""`evaluate`: score a model or an embeddings file on a benchmark, and write the results down."""

from os import PathLike
from pathlib import Path
from typing import Any

from data_tools.errors import InputError
from data_tools.protocols.benchmarks import check_benchmark, on_disk, read_protocol
from prn_keras.evaluation.resume_cache import ResumeCache
from prn_keras.evaluation.scoring import score, score_model
from prn_keras.inference.embedder import Embedder
from prn_keras.inference.embeddings_file import EmbeddingsFile
from prn_keras.reporting.evaluation_folder import check_out_folder, keep_in_run, write_outputs
from prn_keras.runs.folder import find_saved_model, run_of


def evaluate(
    benchmark: str,
    data: str | PathLike[str],
    *,
    model: str | PathLike[str] | None = None,
    embeddings: str | PathLike[str] | None = None,
    feature: str = "embedding",
    mirror: bool = False,
    mesh_model: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
) -> dict[str, Any]:
    """Score a `model` (a run or a SavedModel) or an `embeddings` file on a benchmark.

    Args:
        benchmark: "folder", "lfw", "cfp", "cplfw", "calfw", "bin", "ytf", "ijba", "ijbb" or "ijbc".
        feature: "relational" scores the PRN's output alone.
        mirror: Average each face's embedding with its mirror image's.
        out: A folder for the figures, every score, and the plots.

    Returns what `prn evaluate --json` prints.
    """
    check_benchmark(benchmark)
    data = Path(data)
    if out is not None:
        check_out_folder(Path(out))
    if model is not None and embeddings is None:
        protocol = read_protocol(benchmark, data)
        folder, _ = find_saved_model(Path(model))
        protocol.photos[:] = on_disk(protocol.photos)
        embedder = Embedder.load(Path(model), feature, mirror, mesh_model=mesh_model)
        job = feature, mirror, protocol.central_crop, data.resolve()
        scored = score_model(protocol, embedder, ResumeCache(folder, *job))
    elif embeddings is not None and model is None and feature == "embedding" and not mirror:
        file = EmbeddingsFile(Path(embeddings))
        protocol = read_protocol(benchmark, data, file.paths)
        scored = score(protocol, file.take([photo.name for photo in protocol.photos]))
        scored.figures["missing_faces"] = 0
    else:
        raise InputError(
            "give either a model or an embeddings file; feature and mirror go with a model"
        )

    if protocol.about.get("layout", "").startswith("IJB-"):  # one reader serves both
        benchmark = f"ijb{protocol.about['layout'][4].lower()}"
    described = {"benchmark": benchmark, "data": data.resolve().name, "feature": feature}
    scored.figures = described | {"mirror": mirror} | protocol.about | scored.figures
    if model is not None and (run := run_of(Path(model))):
        keep_in_run(scored.figures, run)
    if out is not None:
        write_outputs(scored, Path(out))
    return scored.figures
