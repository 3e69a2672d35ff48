"""The class filter of the orientation supplement (section A): keep people seen from the side."""

import numpy as np

from data_tools.errors import InputError
from data_tools.prepared_set import Index
from prn_keras.training.config import ClassFilterSettings


def people_to_keep(index: Index, settings: ClassFilterSettings) -> np.ndarray:
    """True for each person with at least `share` of their faces at an |yaw| of `angle` or more."""
    turned = np.abs(index.yaw) >= settings.angle
    shares = np.bincount(index.labels, turned) / np.bincount(index.labels)
    kept = shares >= settings.share
    if kept.sum() < 2:
        usable = np.floor(100 * np.sort(shares)[-2]) / 100
        raise InputError(
            f"the class filter keeps {kept.sum()} of {len(kept)} people, too few to train; "
            f"lower class_filter.angle ({settings.angle:g}), or class_filter.share "
            f"({settings.share:g}) to {usable:g} or less"
        )
    return kept
