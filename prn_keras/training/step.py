"""One training step: the losses and their gradients on every replica, and one update."""

from collections.abc import Callable
from functools import partial

import tensorflow as tf

from prn_keras.training.data.batches import Batch
from prn_keras.training.devices.strategy import fixed_collective_keys, own_copy, to_replicas
from prn_keras.training.saving.margins import LatestAngles, angles_on_margin
from prn_keras.training.stage import Stage, Tensors

Gradients = list[tf.Tensor]


class TrainStep:
    """Takes a step, given a batch, the share of the stage that is done, and a wish to stop.

    It returns the replicas' mean losses, and a `stop` over 0 if any worker has that wish.
    """

    def __init__(self, stage: Stage, strategy: tf.distribute.Strategy) -> None:
        self._stage, self._strategy = stage, strategy
        self._forward: Callable = partial(stage.features, training=True)
        if getattr(stage.settings, "xla", False):
            self._forward = tf.function(self._forward, autograph=False, jit_compile=True)
        self._traced = tf.function(self._on_all_replicas, autograph=False)
        self.latest_angles = LatestAngles()

    def __call__(self, batch: Batch, progress: float = 0, stop: bool = False) -> dict[str, float]:
        shares = to_replicas(self._strategy, batch)
        means, angles = self._traced(shares, tf.constant(float(progress)), tf.constant(float(stop)))
        for each in angles:
            self.latest_angles.add(each)
        return {name: float(value) for name, value in means.items()}

    @fixed_collective_keys()
    def _on_all_replicas(self, batch: Tensors, progress: tf.Tensor, stop: tf.Tensor) -> tuple:
        strategy = self._strategy
        measured, angles = strategy.run(self._on_one_replica, args=(batch, progress, stop))
        means = {name: strategy.reduce("mean", x, axis=None) for name, x in measured.items()}
        return means, strategy.experimental_local_results(angles)

    def _on_one_replica(self, batch: Tensors, progress: tf.Tensor, stop: tf.Tensor) -> tuple:
        stage, partial_fc = self._stage, self._stage.partial_fc
        if partial_fc:
            seed = [stage.recipe.seed, stage.optimizer.iterations]
            classes, labels = partial_fc.load_sample(batch["labels"], seed)
            batch = batch | {"labels": labels}
        differentiate = self._in_parts if stage.accumulate > 1 else self._at_once
        features, measured, gradients = differentiate(batch, progress)
        angles = angles_on_margin(stage.classifier, features, batch)

        gradients = tf.distribute.get_replica_context().all_reduce("sum", gradients)
        measured["gradient_norm"], gradients = self._clipped(gradients)
        stage.optimizer.apply(gradients, stage.variables)
        if partial_fc:
            partial_fc.store_sample(classes)
        return measured | {"stop": tf.identity(stop)}, angles

    def _at_once(self, batch: Tensors, progress: tf.Tensor) -> tuple[tf.Tensor, Tensors, Gradients]:
        with tf.GradientTape() as tape:
            features = self._forward(batch)
            measured = self._stage.losses(features, batch, progress)
            objective = self._objective(measured["loss"])
        return features, measured, _dense(tape.gradient(objective, self._stage.variables))

    def _in_parts(self, batch: Tensors, progress: tf.Tensor) -> tuple:
        """The same, with the activations of only one part of the batch in memory at a time.

        The loss sees the whole batch, as AdaFace's statistics need. So each part runs twice: for
        its features, and then from the same running state for its gradients.
        """
        stage, count = self._stage, self._stage.accumulate
        weights, running = stage.part.trainable_variables, stage.running_state
        parts = {name: tf.stack(tf.split(x, count)) for name, x in batch.items()}
        before = [tf.identity(own_copy(variable.value)) for variable in running]
        features = tf.map_fn(
            self._forward, parts, fn_output_signature=tf.float32, parallel_iterations=1
        )
        features = tf.concat(tf.unstack(features, count), axis=0)
        with tf.GradientTape() as tape:
            tape.watch(features)
            measured = stage.losses(features, batch, progress)
            objective = self._objective(measured["loss"])
        by_features, *of_classifier = tape.gradient(
            objective, [features, *stage.classifier.trainable_variables]
        )
        for variable, value in zip(running, before, strict=True):
            own_copy(variable.value).assign(value)

        def add_part(totals: Gradients, part: tuple[Tensors, tf.Tensor]) -> Gradients:
            with tf.GradientTape() as tape:
                outputs = self._forward(part[0])
            gradients = _dense(tape.gradient(outputs, weights, output_gradients=part[1]))
            return list(map(tf.add, totals, gradients))

        each = parts, tf.stack(tf.split(by_features, count))
        zeros = [tf.zeros(weight.shape) for weight in weights]
        of_part = tf.foldl(add_part, each, zeros, parallel_iterations=1)
        return features, measured, [*of_part, *_dense(of_classifier)]

    def _objective(self, loss: tf.Tensor) -> tf.Tensor:
        """The replicas' gradients are summed, so each has its share of the mean."""
        return self._stage.optimizer.scale_loss(loss / self._strategy.num_replicas_in_sync)

    def _clipped(self, gradients: Gradients) -> tuple[tf.Tensor, Gradients]:
        """The norm of the part's gradient, and the gradients with the part's clipped."""
        count, limit = len(self._stage.part.trainable_variables), self._stage.settings.clip_norm
        norm = tf.linalg.global_norm(gradients[:count]) / self._stage.optimizer.scale_loss(1.0)
        if not limit:
            return norm, gradients
        factor = limit / tf.maximum(norm, limit)
        return norm, [factor * gradient for gradient in gradients[:count]] + gradients[count:]


def _dense(gradients: list) -> Gradients:
    return list(map(tf.convert_to_tensor, gradients))
