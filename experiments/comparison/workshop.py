"""Training and embedding with many models, whose frozen part sees each face only once."""

import shutil
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import pooch
import tensorflow as tf

from comparison.records import check_settings, settings_of
from data_tools.faces.face import Face, face_inputs
from data_tools.faces.landmarks import mirror_points
from data_tools.prepared.store import PreparedSet
from data_tools.progress import progress
from data_tools.writing import written_aside
from prn_keras.export.finished_run import save_keras
from prn_keras.inference.distances import unit_rows
from prn_keras.inference.embedder import BATCH_SIZE
from prn_keras.models.backbones.contract import Backbone
from prn_keras.models.blocks import image_input
from prn_keras.models.face_model import FaceModel
from prn_keras.models.loading import load_face_model
from prn_keras.runs.description import stored_fields
from prn_keras.runs.folder import KERAS_FILE, finished_run, is_finished
from prn_keras.runs.presets import stored_config
from prn_keras.runs.settings import Config
from prn_keras.training.data.caching import compiled, frozen_part
from prn_keras.training.plan import Plan
from prn_keras.training.stages import Training
from prn_keras.training.starting_point import Start


class Trained(NamedTuple):
    """`frozen` is equal for models whose frozen parts are. `run` is its run.json."""

    model: FaceModel
    config: Config
    run: dict[str, Any]
    frozen: tuple


class Workshop:
    """Keeps the outputs of the last frozen part, for the training faces and for the test faces."""

    def __init__(self) -> None:
        self._frozen: tuple = ()
        self._training: dict[tuple, dict] = {}
        self._tests: dict[tuple, list[dict]] = {}

    def load(self, run: Path) -> Trained:
        frozen = (pooch.file_hash(str(run / KERAS_FILE)), "map")
        config = stored_config(run) or Config()
        return Trained(load_face_model(run), config, stored_fields(finished_run(run)), frozen)

    def train(
        self,
        kind: str,
        data: Path,
        out: Path,
        config: Config,
        start: Start,
        *,
        pooled: bool = False,
        export: bool = False,
    ) -> Trained:
        """With `pooled`, the PRN's map is one cell that holds the backbone's global feature."""
        if is_finished(out):
            trained = self.load(out)
            check_settings(out, kind, settings_of(trained.config), start.inherited(kind, config)[0])
            return trained
        origin = start.weights_file and pooch.file_hash(str(start.weights_file))
        frozen: tuple = (
            (origin, "map") if start.is_frozen else (origin, config.recipe.backbone.frozen_stages)
        )
        if not (
            start.is_frozen or (start.path and kind == "A" and config.recipe.backbone.frozen_stages)
        ):
            frozen = (out, "map")  # nothing is shared
        self._turn_to(frozen)
        with PreparedSet(data) as prepared:
            shared = replace(config, given=frozenset())  # one recipe serves every row
            plan = Plan(kind, prepared, out, shared, _pooled(start, out) if pooled else start)
            batches, can_share = plan.batches, start.is_frozen or not plan.config.recipe.augments
            key = (
                batches.digest,
                plan.config.recipe.augments and plan.config.recipe.seed,
                plan.config.recipe.augments,
            )
            if can_share and (kept := self._training.get(key)):
                deque(batches.cache_maps(lambda images: {}), maxlen=0)  # this set's own landmarks
                batches.cache = (_as_one_cell(kept) if pooled else kept) | (batches.cache or {})
            training, described = Training(plan, devices=None), plan.description
            if export:
                described = training.run()
            else:
                with training.begun():
                    training.train_stages()
                    training.finish()
            model = training.model
            if batches.cache and not pooled:
                self._training = {key: batches.cache}
        if "init_digest" in described and kind == "A":
            model.backbone.freeze_early_stages(plan.config.recipe.backbone.frozen_stages)
        return Trained(model, plan.config, described, frozen)

    def embed(
        self, trained: Trained, faces: Sequence[Face], mirror: bool = False
    ) -> dict[str, np.ndarray]:
        """Unit rows of the `embedding`, and of the `global` and `relational` branches."""
        self._turn_to(trained.frozen)
        model, sums = trained.model, defaultdict[str, Any](float)
        frozen = frozen_part(model.backbone, "prn" if trained.frozen[1] == "map" else "backbone")
        part = frozen and compiled(frozen)
        is_pooled = model.backbone.map_shape[0] == 1
        wanted = ("embedding", "global", "relational")
        rest = tf.function(
            lambda x: {n: y for n, y in model(x).items() if n in wanted},
            autograph=False,
            reduce_retracing=True,
        )
        blocks = [faces[n : n + BATCH_SIZE] for n in range(0, len(faces), BATCH_SIZE)]
        for mirrored in (False, True)[: 1 + mirror]:
            key = hash(tuple(face.jpeg for face in faces)), mirrored
            kept = self._tests.get(key, []) if is_pooled else self._tests.setdefault(key, [])
            outputs = []
            for n, block in enumerate(progress(blocks, len(blocks), "Embedding", "batch")):
                if n == len(kept):
                    image = face_inputs(block, mirrored)["image"]
                    kept.append(part(image) if part else {"image": image})
                points = np.stack([face.landmarks for face in block])
                points = mirror_points(points, model.backbone.size) if mirrored else points
                outputs.append(
                    rest((_as_one_cell(kept[n]) if is_pooled else kept[n]) | {"landmarks": points})
                )
            for name in outputs[0]:
                sums[name] += unit_rows(np.concatenate([x[name] for x in outputs]))
        return {name: unit_rows(total) for name, total in sums.items()}

    def _turn_to(self, frozen: tuple) -> None:
        if frozen != self._frozen:
            self._frozen, self._training, self._tests = frozen, {}, {}


def _as_one_cell(outputs: dict) -> dict:
    return outputs | {"map": outputs["global"][:, None, None]}


def _pooled(start: Start, out: Path) -> Start:
    """A copy of the run, whose backbone gives its global feature as a map too."""
    copy = out.with_name(f"{Path(str(start.path)).name}-pooled")
    if not copy.exists():
        with written_aside(copy) as aside:
            backbone = load_face_model(shutil.copytree(str(start.path), aside)).backbone
            feature = backbone(image := image_input(backbone.size))[1]
            cell = keras.layers.Reshape((1, 1, -1))(feature)
            save_keras(
                FaceModel(Backbone(keras.Model(image, [cell, feature], name="backbone"))), aside
            )
    return Start.of(copy, None)
