"""The paper's stages: backbone → identity state → PRN → fusion. Each trains one part."""

from functools import partial

import keras
import tensorflow as tf
from keras import ops

from prn_keras.losses.margin import OrientationTolerantMargin
from prn_keras.losses.softmax import SoftmaxLoss
from prn_keras.losses.triplets import PairwiseLoss, TripletRatioLoss
from prn_keras.models.backbone import freeze_early_stages
from prn_keras.training.config import Config, StageSettings
from prn_keras.training.devices import from_all_replicas

FIXED_DIFFICULTY: dict[str, str | float] = {"arcface": -1.0, "cosface": 0.0, "adaface": "norm"}

Tensors = dict[str, tf.Tensor]


class Stage:
    """Trains the part called `name`, under a classifier of its own, with the other parts frozen."""

    def __init__(
        self, name: str, parts: dict[str, keras.Model], config: Config, people: int
    ) -> None:
        self.name, self._parts, self._config = name, parts, config
        self.settings: StageSettings = getattr(config, name)
        for part_name, part in parts.items():
            part.trainable = part_name == name
        if name == "backbone":
            freeze_early_stages(parts[name], config.backbone.frozen_stages)

        if self.settings.loss == "softmax":
            self.classifier = SoftmaxLoss(people)
        else:
            margin = config.margin
            difficulty = (FIXED_DIFFICULTY | {"orientation": margin.difficulty})[self.settings.loss]
            self.classifier = OrientationTolerantMargin(
                people, margin.scale, margin.margin, difficulty
            )
        self.classifier.build((None, parts[name].output_shape[-1]))
        self._triplet_loss = TripletRatioLoss(config.prn.triplet_margin, config.prn.reduction)
        self._pairwise_loss = PairwiseLoss(config.prn.reduction)

        self.networks = [parts[name], self.classifier]
        self.variables = [v for network in self.networks for v in network.trainable_variables]
        self.state = [
            v for network in (*parts.values(), self.classifier) for v in network.variables
        ]
        compiled = partial(tf.function, autograph=False, reduce_retracing=True)
        self.validate = compiled(self._validate)
        self.embed = compiled(lambda batch: self.features(batch, training=False))

    def measure(self, batch: Tensors) -> Tensors:
        """One replica's `loss`, the terms of that loss, and its `accuracy`."""
        features, labels = self.features(batch, training=True), batch["labels"]
        inputs = self._for_classifier(features)
        pose = {} if self.settings.loss == "softmax" else {"pose": batch["pose"]}
        loss = self.classifier(inputs, labels, **pose, training=True)
        terms = {"classification": loss}
        if self.name == "prn":  # section 2: Lₜ, Lₚ and Lₛ jointly
            triplets = from_all_replicas(ops.normalize(features, axis=1)), from_all_replicas(labels)
            terms["triplet"] = self._triplet_loss(*triplets)
            terms["pairwise"] = self._pairwise_loss(*triplets)
            loss += self._config.prn.triplet_weight * terms["triplet"]
            loss += self._config.prn.pairwise_weight * terms["pairwise"]
        return {"loss": loss, **terms, "accuracy": ops.mean(self._is_right(inputs, labels))}

    def _validate(self, batch: Tensors) -> tf.Tensor:
        """1 for each face that is classified correctly, else 0."""
        inputs = self._for_classifier(self.features(batch, training=False))
        return self._is_right(inputs, batch["labels"])

    def features(self, batch: Tensors, training: bool) -> tf.Tensor:
        """The model's forward pass, as far as this stage's part."""
        return ops.cast(self._forward(batch, training), "float32")

    def _forward(self, batch: Tensors, training: bool) -> tf.Tensor:
        def run(part: str, inputs: object) -> tf.Tensor:
            return self._parts[part](inputs, training=training and part == self.name)

        cached = "feature_map" in batch
        feature_map = batch["feature_map"] if cached else run("backbone", batch["image"])
        if self.name == "backbone":
            return ops.mean(ops.cast(feature_map, "float32"), axis=(1, 2))
        prn_inputs = [feature_map, batch["landmarks"]]
        if "identity_state" in self._parts:
            state = run("identity_state", prn_inputs)
            if self.name == "identity_state":
                return state
            prn_inputs = [*prn_inputs, state]
        relational = run("prn", prn_inputs)
        return relational if self.name == "prn" else run("fusion", [feature_map, relational])

    def _for_classifier(self, features: tf.Tensor) -> tf.Tensor:
        # Softmax follows the ReLU, as in the paper, wherever the embedding is read. A margin
        # shapes angles, so it acts on the embedding itself.
        after_relu = self.settings.loss == "softmax" and self.name in ("prn", "fusion")
        return ops.relu(features) if after_relu else features

    def _is_right(self, inputs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        predicted = ops.argmax(self.classifier.scores(inputs), axis=1)
        return ops.cast(ops.equal(predicted, labels), "float32")
