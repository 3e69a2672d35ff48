"""A synthetic task that only relations can solve, trained with the `paper` preset's recipe.

    python experiments/positive_control.py

A face has 8 parts, and a person is one of the 105 ways to pair them off. In each new face, the two
parts of a pair share a random key. So no single part says who it is, and nor does the averaged map.
Each head trains on 64 people, and is scored on 40 others. The PRN should get an EER under 5%, and
the two controls over 25%. docs/results.md has our results.
"""

import argparse
import math
from collections.abc import Iterator, Sequence

import numpy as np

import prn_keras
from data_tools.environment import prefer_onednn, use_tensorflow
from data_tools.progress import progress
from prn_keras.cli import scripts
from prn_keras.evaluation.metrics.all_pairs import all_pairs
from prn_keras.runs.settings import Config
from prn_keras.training.data.selection import sample_faces

PARTS, KEY_SIZE, KEY_LENGTH, NOISE = 8, 4, 2.0, 0.1
SIDE, CHANNELS, LANDMARKS = 9, PARTS + KEY_SIZE, 68
TRAINING_PEOPLE, TEST_PEOPLE, TEST_FACES_EACH = 64, 40, 10
UNITS, STEPS = 64, 3000  # some seeds find the relation only late
HEADS: dict[str, dict] = {
    "PRN": {},
    "Parts summed": {"prn.pairs": False},
    "Dense layers on the averaged map": {"prn.pairs": False, "region": 2 * SIDE - 1},
}


def pairings(parts: Sequence[int]) -> Iterator[list[tuple[int, int]]]:
    """Every way to pair off an even number of parts."""
    if not parts:
        yield []
    for partner in parts[1:]:
        for others in pairings([part for part in parts[1:] if part != partner]):
            yield [(parts[0], partner), *others]


def every_person(rng: np.random.Generator) -> np.ndarray:
    """In a random order, as the number of the pair that each part is in: (105, PARTS)."""
    people = [np.argsort(np.ravel(pairs)) // 2 for pairs in pairings(range(PARTS))]
    return rng.permutation(people)


def draw_faces(people: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """A new face of each person: a feature map, as its `image`, and `landmarks` on its parts."""
    count = len(people)
    face = np.arange(count)[:, None]
    keys = rng.normal(size=(count, PARTS // 2, KEY_SIZE))
    keys *= KEY_LENGTH / np.linalg.norm(keys, axis=2, keepdims=True)
    noisy_keys = keys[face, people] + rng.normal(0, NOISE, (count, PARTS, KEY_SIZE))
    part_numbers = np.tile(math.sqrt(PARTS) * np.eye(PARTS), (count, 1, 1))

    cells = rng.random((count, SIDE * SIDE)).argsort(axis=1)[:, :PARTS]
    row, column = np.divmod(cells, SIDE)
    maps = np.zeros((count, SIDE, SIDE, CHANNELS), np.float32)
    maps[face, row, column] = np.concatenate([part_numbers, noisy_keys], axis=2)

    centres = np.stack([column, row], axis=2).astype(np.float32) + 0.5
    part_of_landmark = PARTS * np.arange(LANDMARKS) // LANDMARKS
    return {"image": maps, "landmarks": centres[:, part_of_landmark]}


def unseen_peoples_eer(config: Config, steps: int = STEPS) -> float:
    """Trains a head with the stage, sampler and optimiser of `prn train`, and scores it."""
    prefer_onednn()
    use_tensorflow()
    import keras
    import tensorflow as tf

    from prn_keras.models.backbones.contract import Backbone
    from prn_keras.training.building import build_face_model
    from prn_keras.training.optimizers import learning_rates
    from prn_keras.training.stage import Stage
    from prn_keras.training.step import TrainStep

    recipe, rng = config.recipe, np.random.default_rng(config.recipe.seed)
    people = every_person(rng)
    keras.utils.set_random_seed(recipe.seed)
    feature_map = keras.Input((SIDE, SIDE, CHANNELS))
    no_backbone = Backbone(keras.Model(feature_map, keras.layers.Identity()(feature_map)))
    stage = Stage("prn", build_face_model("B", no_backbone, config), config, TRAINING_PEOPLE)
    train_step = TrainStep(stage, tf.distribute.get_strategy())
    rate_at = learning_rates(stage.settings, steps)

    # Every face is new, so any equal number of faces a person serves the sampler.
    faces_each = recipe.batch_size
    counts = np.full(TRAINING_PEOPLE, faces_each)
    no_pose = np.zeros((recipe.batch_size, 3), np.float32)
    for step in progress(range(steps), steps, "Training", "step"):
        chosen = sample_faces(rng, counts, recipe.batch_size, recipe.prn.faces_per_person)
        labels = (chosen // faces_each).astype(np.int32)
        batch = draw_faces(people[labels], rng) | {"labels": labels, "pose": no_pose}
        stage.optimizer.learning_rate = rate_at(step)
        train_step(batch, step / steps)

    unseen = TRAINING_PEOPLE + np.arange(TEST_PEOPLE).repeat(TEST_FACES_EACH)
    embeddings = stage.embed(draw_faces(people[unseen], rng))
    eer = all_pairs(embeddings.numpy(), unseen).roc().eer
    assert eer is not None
    return eer


def main(args: argparse.Namespace) -> None:
    config = prn_keras.load_config(args.preset, args.config, [f"prn.units={UNITS}", *args.set])
    for name, settings in HEADS.items():
        eer = unseen_peoples_eer(config.changed(settings), args.steps)
        print(f"{name}: an EER of {eer:.1%} on unseen people")


if __name__ == "__main__":
    parser = scripts.recipe_parser(__doc__, preset="paper")
    parser.add_argument("--steps", type=int, default=STEPS, help="default: %(default)s")
    scripts.run(main, parser.parse_args())
