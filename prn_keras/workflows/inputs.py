"""What training needs, made from what users have: a run from a name, and a set from photos.

Each is made once, and kept in the user's cache.
"""

import hashlib
import shutil
from os import PathLike
from pathlib import Path

import filelock
import loky

from data_tools.downloads import cache_folder
from data_tools.environment import silence_libraries
from data_tools.errors import InputError
from data_tools.faces.preparation import Preparation
from data_tools.prepared.changes import OtherPhotos
from data_tools.prepared.filling import SKIPPED_LIST, prepare
from data_tools.prepared.store import is_prepared
from data_tools.progress import note
from data_tools.sources.collection import Collection
from prn_keras.runs.description import FORMAT_VERSION
from prn_keras.runs.folder import is_finished
from prn_keras.runs.named_models import NAMED_MODELS, model_name
from prn_keras.workflows.import_model import import_model


def as_run(model: str | PathLike[str]) -> Path:
    """A named model's imported run. Any other argument stays as it is."""
    if not (name := model_name(model)):
        return Path(model)
    run = cache_folder() / f"runs-{FORMAT_VERSION}" / name
    if not is_finished(run):
        NAMED_MODELS[name].file.fetch()
        run.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{run}.lock"):
            if not is_finished(run):  # another command may have made it meanwhile
                note(f"Importing {name}, once")
                # Elsewhere, as training sets up its devices before TensorFlow is first used.
                with loky.ProcessPoolExecutor(1, initializer=silence_libraries) as pool:
                    pool.submit(import_model, name, run).result()
    return run


def as_prepared(data: str | PathLike[str], preparation: Preparation | None) -> Path:
    """A prepared set as it is, or else the set of these photos, brought up to date."""
    source = Path(data)
    if is_prepared(source):
        return source
    if not source.exists():
        raise InputError(f"{source}: no such prepared set or folder of photos")
    Collection(source).people()  # a wrong folder is refused before anything is written
    preparation = preparation or Preparation()
    choices = {name: getattr(preparation, name) for name in ("align", "landmarks", "detector")}
    key = hashlib.sha256(repr((source.resolve(), choices)).encode()).hexdigest()[:12]
    out = cache_folder() / "prepared" / f"{source.resolve().name[:100]}-{key}"
    out.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{out}.lock"):
        try:
            summary = prepare(source, out, sync=True, **choices)
        except OtherPhotos:  # the folder was filled anew, and this set only stands for it
            shutil.rmtree(out)
            summary = prepare(source, out, sync=True, **choices)
    note(*summary.notes, f"{summary.faces} faces of {summary.people} people are prepared in {out}")
    if summary.skipped:
        note(f"{len(summary.skipped)} photos gave no face; {SKIPPED_LIST} there has the reasons")
    return out
