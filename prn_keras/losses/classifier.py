"""What a stage's `loss` must be."""

from typing import Any

import keras


class Classifier(keras.layers.Layer):
    """A layer on a stage's features, with a class for each person, that returns its own loss.

    A subclass defines `scores` and `call`, and makes its weights in `build(features_shape)`.

    Attributes:
        classes: The number of people.
        settings: The `margin` settings that `__init__` takes, such as ("scale", "margin").
        follows_relu: Whether it reads the PRN's and the fusion's outputs after their last ReLU.

    >>> class FirstNumbers(Classifier):
    ...     def scores(self, features):
    ...         return features[:, : self.classes]
    ...     def call(self, features, labels, pose=None, scores=None):
    ...         logits = self.scores(features) if scores is None else scores
    ...         losses = keras.ops.sparse_categorical_crossentropy(labels, logits, True)
    ...         return keras.ops.mean(losses)
    >>> round(float(FirstNumbers(2)(np.zeros((1, 4)), np.array([0]))), 3)  # ln 2
    0.693
    """

    settings: tuple[str, ...] = ()
    follows_relu = False

    def __init__(self, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.classes = classes

    def scores(self, features: Any) -> Any:
        """(N, classes) from unnormalised features (N, D). The highest is the prediction."""
        raise NotImplementedError

    def call(self, features: Any, labels: Any, pose: Any = None, scores: Any = None) -> Any:
        """The mean loss, a scalar, for integer labels (N,) and roll, yaw and pitch (N, 3).

        Training passes the `scores` of these features, so that they are computed once.
        """
        raise NotImplementedError

    def start_from(self, means: Any) -> None:
        """Under `--init`, each class's mean feature (classes, D), to begin the weights from."""

    def get_config(self) -> dict[str, Any]:
        names = ("classes", *self.settings)
        return super().get_config() | {name: getattr(self, name) for name in names}
