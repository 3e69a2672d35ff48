"""The study's photos, each set prepared once and then embedded by every model."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import data_tools
import prn_keras
from data_tools.protocols.lfw import read_lfw
from data_tools.writing import written_aside

SMALL_SIDE = 24  # pixels of a tight crop: about a fifth of what the network takes
ENLARGED_SIDE = 160  # for the detector


@dataclass
class PhotoSets:
    """`given` is the folder that `build_sets.py` made."""

    given: Path
    lfw: Path
    work: Path
    _embedded: dict = field(default_factory=dict, init=False)

    def folder(self, name: str) -> Path:
        """Those that are made of other sets' photos are written when first asked for."""
        if name in ("train", "cross_pose"):
            return self.given / name
        if name in ("neutral", "masked", "sunglasses"):
            return self.given / "occluded" / name
        if not (made := self.work / "photos" / name).exists():
            with written_aside(made) as aside:
                for photo in self._sources(name):
                    (target := aside / photo.parent.name / photo.name).parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    (_shrink if name == "small" else shutil.copyfile)(photo, target)
        return made

    def _sources(self, name: str) -> Iterable[Path]:
        if name == "lfw":  # only the photos that its pairs name
            return [photo.file for photo in read_lfw(self.lfw).photos]
        return self.folder("cross_pose").glob("*/frontal*" if name == "frontal" else "*/*")

    def prepared(self, name: str, align: str) -> tuple[Path, list[str]]:
        """And the photos in which no face was found."""
        out = self.work / align / "prepared" / name
        summary = data_tools.prepare(self.folder(name), out, align=align, detector="yunet")
        return out, list(summary.skipped)

    def embeddings(self, model: str | Path, align: str, names: Iterable[str]) -> Path:
        """A file of these sets' embeddings, which lasts until the next call."""
        paths, rows = [], []
        for name in names:
            if (model, name) not in self._embedded:
                self._embedded[model, name] = self._embed(model, align, name)
            paths += [f"{name}/{path}" for path in self._embedded[model, name][0]]
            rows.append(self._embedded[model, name][1])
        file = self.work / f"embeddings-{os.getpid()}.npz"  # several processes may share the work
        np.savez(file, paths=paths, embeddings=np.concatenate(rows))
        return file

    def _embed(self, model: str | Path, align: str, name: str) -> tuple[list[str], np.ndarray]:
        """A photo without a face gives a central crop, as in `prn evaluate`."""
        prepared, faceless = self.prepared(name, align)
        found = prn_keras.embed(model, prepared)
        rows = [found.embeddings]
        if photos := [self.folder(name) / path for path in faceless]:
            crop = 0.5 if name == "lfw" else 1.0
            rows.append(prn_keras.embed(model, photos, central_crop=crop).embeddings)
        return found.paths + faceless, np.concatenate(rows)


def _shrink(photo: Path, target: Path) -> None:
    with Image.open(photo) as image:
        small = ImageOps.cover(image, (SMALL_SIDE, SMALL_SIDE), Image.Resampling.BOX)
    ImageOps.cover(small, (ENLARGED_SIDE, ENLARGED_SIDE)).save(target, quality=95)
