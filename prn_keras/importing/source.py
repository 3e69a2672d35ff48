"""What the importer needs of a network, whatever kind of file it came in."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from data_tools.errors import InputError
from data_tools.faces.alignment import CROP_SIZES
from data_tools.faces.preparation import Preparation

SIDES = range(16, 1025)  # of an input, in pixels


class Source(ABC):
    shape: tuple[int | None, ...]  # of one image as the file has it, with None for a free length
    channels_first = False
    expects: str | None = None  # its --input, where the file itself tells
    preparation = Preparation()  # of its faces, which only our own exports tell
    rounds = False  # it runs in less than float32, so no float32 copy of it agrees closely

    @abstractmethod
    def run(self, images: np.ndarray, output: str | None) -> dict[str, np.ndarray]:
        """Its outputs by name, or only `output`, for scaled images with their channels last."""

    @abstractmethod
    def rebuild(self, image: Any, output: str) -> tuple[dict[str, Any], Any]:
        """As Keras layers on `image`: the tensors on the way by name, and `output` as a vector."""

    def side(self, asked: int | None) -> int:
        """The side of its square input. The one `asked` for serves if the file leaves it free."""
        if len(self.shape) != 3:
            raise InputError(f"it takes {self._shape_text}, which is not an image")
        channels = self.shape[0 if self.channels_first else 2]
        sides = set(self.shape[1:] if self.channels_first else self.shape[:2])
        fixed = [side for side in sides if side]
        if channels not in (3, None):
            raise InputError(f"it takes {self._shape_text}, and not three colour channels")
        if len(fixed) > 1:
            raise InputError(f"it takes {self._shape_text}, which is not square")
        if fixed and asked not in (None, fixed[0]):
            raise InputError(f"it takes only {self._shape_text}; leave --size out")
        side = fixed[0] if fixed else CROP_SIZES["arcface"] if asked is None else asked
        if side not in SIDES:
            raise InputError(f"an input's side must be {SIDES[0]} to {SIDES[-1]}, not {side}")
        return side

    @property
    def _shape_text(self) -> str:
        return "×".join(str(length or "any") for length in self.shape) or "one number"

    def is_our_model(self, kind: str) -> None:
        if kind != "A":
            raise InputError(f"is a model {kind}; give its run to --backbone or --init")
        self.expects = "unit"

    def check_inputs(self, names: Sequence[str]) -> None:
        if len(names) != 1:
            raise InputError(f"it takes {len(names)} inputs ({', '.join(names)}), not one image")

    def check_output(self, output: str, known: Collection[str], outputs: Sequence[str]) -> None:
        if output not in known:
            raise InputError(f"has nothing named {output!r}; its outputs: {', '.join(outputs)}")

    def cannot_run(self, runner: str, error: Exception, side: int) -> InputError:
        cause = str(error).strip().partition("\n")[0]
        if None in self.shape:
            return InputError(f"{runner} cannot run it on {side} pixels (see --size): {cause}")
        return InputError(f"{runner} cannot run it: {cause}")
