"""Eq. 9 and 10 of the orientation supplement, of which ArcFace, CosFace and AdaFace are cases."""

import math
from typing import Any

import keras
from keras import ops

from prn_keras.layers.normalization import batch_mean
from prn_keras.losses.classifier import Classifier
from prn_keras.losses.replicas import replicas_share

DIFFICULTY_SOURCES = ("pose", "norm", "blend")
CONCENTRATION = 0.333  # AdaFace's h: three deviations reach ξ = ±1
STATISTICS_MOMENTUM = 0.99


@keras.saving.register_keras_serializable("prn_keras")
class OrientationTolerantMargin(Classifier):
    """Cross-entropy (Eq. 9) with logits s·cos θⱼ, and s·(cos(θ − α) + β) for the true class.

    The supplement defines neither α, β nor ξ. Ours are α = m·ξ and β = −m·(1 + ξ), where the
    difficulty indicator ξ runs from −1 (hard) to +1 (easy) and passes no gradient.

    Args:
        classes: The number of people.
        scale: s.
        margin: m.
        difficulty: Where ξ comes from. A number fixes it: −1 is ArcFace and 0 is CosFace.
            "norm" is AdaFace: clip(0.333·z), with z the feature's norm standardised by its running
            mean and deviation. "pose" is −clip(0.333·z) of max(|yaw|, |pitch|). "blend" is their
            mean.

    Inputs: unnormalised `features` (N, D), integer `labels` (N,) and, for "pose" and "blend",
        `pose` (N, 3): roll, yaw and pitch.
    Output: the mean loss, a scalar.

    >>> arcface = OrientationTolerantMargin(classes=3, difficulty=-1)
    >>> tuple(arcface(np.eye(3, 8), np.arange(3)).shape)
    ()
    """

    settings = ("scale", "margin", "difficulty")

    def __init__(
        self,
        classes: int,
        scale: float = 64.0,
        margin: float = 0.4,
        difficulty: str | float = "pose",
        **kwargs: Any,
    ) -> None:
        super().__init__(classes, **kwargs)
        if classes < 2 or not scale > 0 or not margin >= 0:
            raise ValueError("the margin needs classes ≥ 2, scale > 0 and margin ≥ 0")
        if not (
            difficulty in DIFFICULTY_SOURCES
            if isinstance(difficulty, str)
            else abs(difficulty) <= 1
        ):
            raise ValueError(f"difficulty must be in [−1, 1] or one of {DIFFICULTY_SOURCES}")
        self.scale, self.margin, self.difficulty = scale, margin, difficulty
        self.norm_score = RunningStandardScore() if difficulty in ("norm", "blend") else None
        self.pose_score = RunningStandardScore() if difficulty in ("pose", "blend") else None

    def build(self, features_shape: tuple) -> None:
        if len(features_shape) != 2 or features_shape[-1] == 1:
            raise ValueError(
                "the margin takes features (N, D) and then labels. It has weights, so it cannot be "
                "`model.compile`'s loss: call it inside the model, as docs/python.md shows"
            )
        self.centres = self.add_weight(
            name="centres", shape=(features_shape[-1], self.classes), initializer="glorot_uniform"
        )

    def start_from(self, means: Any) -> None:
        """Begin with each class's centre on its mean feature (classes, D)."""
        self.centres.assign(ops.transpose(ops.normalize(means, axis=1)))

    def scores(self, features: Any) -> Any:
        """cos θⱼ (N, classes); the highest is the prediction."""
        features = ops.normalize(ops.cast(features, "float32"), axis=1)
        return ops.matmul(features, ops.normalize(self.centres, axis=0))

    def call(  # type: ignore[override]
        self,
        features: Any,
        labels: Any,
        pose: Any = None,
        training: bool | None = None,
        scores: Any = None,
    ) -> Any:
        """A caller that has the `scores` already may pass them."""
        cosines = self.scores(features) if scores is None else scores
        xi = self.difficulty_indicator(features, pose, training)
        return replicas_share(ops.mean(self.losses_from_cosines(cosines, labels, xi)))

    def losses_from_cosines(self, cosines: Any, labels: Any, xi: Any) -> Any:
        """Eq. 9 and 10 for each face: (N,) from cos θⱼ (N, classes), labels (N,) and ξ (N,)."""
        labels = ops.cast(labels, "int32")
        alpha, beta = self.margin * xi, -self.margin * (1 + xi)
        cosine = ops.take_along_axis(cosines, labels[:, None], axis=1)[:, 0]
        theta = ops.arccos(ops.clip(cosine, -1 + 1e-6, 1 - 1e-6))  # its slope is infinite at ±1
        with_margin = ops.cos(ops.clip(theta - alpha, 0, math.pi)) + beta

        is_true_class = ops.equal(labels[:, None], ops.arange(self.classes, dtype="int32"))
        logits = self.scale * ops.where(is_true_class, with_margin[:, None], cosines)  # Eq. 10
        return ops.logsumexp(logits, axis=1) - self.scale * with_margin  # Eq. 9

    def difficulty_indicator(
        self, features: Any, pose: Any = None, training: bool | None = None
    ) -> Any:
        """ξ (N,)."""
        norms = ops.norm(ops.stop_gradient(ops.cast(features, "float32")), axis=1)
        if not isinstance(self.difficulty, str):
            return ops.full_like(norms, self.difficulty)
        ease = []
        if self.norm_score is not None:
            ease.append(self.norm_score(norms, training=training))
        if self.pose_score is not None:
            if pose is None:
                raise ValueError(f"difficulty={self.difficulty!r} needs each face's pose")
            turn = ops.max(ops.abs(ops.stop_gradient(pose[:, 1:])), axis=1)
            ease.append(-self.pose_score(turn, training=training))
        return ops.mean(ops.clip(CONCENTRATION * ops.stack(ease), -1, 1), axis=0)

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        return keras.KerasTensor((), "float32")


class RunningStandardScore(keras.layers.Layer):
    """z = (x − mean) / deviation for values (N,), by running averages over the batches."""

    def __init__(self) -> None:
        super().__init__(dtype="float32")
        self.synchronized = False
        self.mean, self.deviation, self.batches = (
            self.add_weight(
                name=name, shape=(), initializer="zeros", trainable=False, aggregation="mean"
            )
            for name in ("mean", "deviation", "batches")
        )
        self.built = True

    def call(self, values: Any, training: bool | None = None) -> Any:
        mean, deviation = self.mean, self.deviation
        if training:
            now = batch_mean(values, self.synchronized)
            spread = ops.sqrt(batch_mean(ops.square(values - now), self.synchronized))
            # A plain average at first, so that no starting value has to be forgotten.
            rate = ops.maximum(1 / (self.batches + 1), 1 - STATISTICS_MOMENTUM)
            mean, deviation = mean + rate * (now - mean), deviation + rate * (spread - deviation)
            self.mean.assign(mean)
            self.deviation.assign(deviation)
            self.batches.assign(self.batches + 1)
        return (values - mean) / (deviation + 1e-3)
