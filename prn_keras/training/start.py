"""What a run starts from: nothing, a `--backbone` to keep frozen, or an `--init` to train on."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pooch

from data_tools.errors import InputError
from data_tools.prepared.store import PreparedSet
from data_tools.progress import note
from prn_keras.models import STAGES
from prn_keras.runs.folder import KERAS_FILE, any_run, finished_run, run_of
from prn_keras.runs.people import TrainedOn
from prn_keras.runs.presets import stored_config
from prn_keras.runs.settings import Config
from prn_keras.training.saving.checkpoints import Checkpoints


@dataclass(frozen=True)
class Start:
    """`path` is a run or a `.keras` file. `run` is that run's description, and else empty."""

    flag: str = ""
    path: Path | None = None
    run: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, backbone: str | PathLike[str] | None, init: str | PathLike[str] | None) -> Self:
        if backbone and init:
            raise InputError(
                "give --backbone, which stays frozen, or --init, which trains; not both"
            )
        if not (given := backbone or init):
            return cls()
        flag, path = "--backbone" if backbone else "--init", Path(given)
        if path.suffix.lower() == ".onnx":
            raise InputError(f"{path}: make a run of it with `prn import`, and give that to {flag}")
        if not path.exists():
            raise InputError(f"{path}: no such run folder or .keras file")
        if path.is_file():
            return cls(flag, path)
        return cls(flag, path, finished_run(path) if backbone else any_run(path))

    @property
    def is_frozen(self) -> bool:
        return self.flag == "--backbone"

    @property
    def tuned_parts(self) -> tuple[str, ...]:
        return STAGES[self.run.get("model", "A")] if self.flag == "--init" else ()

    @property
    def trained_on(self) -> TrainedOn:
        run = self.path and run_of(self.path.parent if self.path.name == KERAS_FILE else self.path)
        return TrainedOn.read(run) if run else TrainedOn(complete=not self.path)

    @property
    def preset(self) -> str:
        """The default. `cpu`'s learning rate would ruin a pretrained face model."""
        return "finetune" if self.run.get("imported") else "cpu"

    @property
    def weights_file(self) -> Path | None:
        if not (self.path and self.run):
            return self.path
        return self.path / KERAS_FILE if self.run["finished"] else Checkpoints(self.path).last()

    def has_met(self, people: Iterable[str]) -> bool:
        """Whether the backbone is fitted to any of them, by this run or before."""
        if not (self.is_frozen and self.run.get("people")):
            return not self.is_frozen
        known = self.trained_on
        return not (known.tags or known.older_tags) or any(map(known.includes, people))

    def described(self) -> dict[str, Any]:
        """For run.json. A resume checks the digests."""
        fields: dict[str, Any] = {"backbone_from": None, "backbone_digest": None}
        if file := self.weights_file:
            name = self.flag.removeprefix("--")
            fields |= {f"{name}_from": str(self.path), f"{name}_digest": pooch.file_hash(str(file))}
        if imported := self.run.get("imported"):
            fields["imported"] = imported | {"tuned": imported["tuned"] or not self.is_frozen}
        return fields

    def check(self, model: str, config: Config, prepared: PreparedSet) -> None:
        if model == "A" and self.is_frozen:
            raise InputError(
                "model A is only a backbone, so --backbone leaves nothing to train; "
                "use --init to train it further, or --model B or C"
            )
        if (
            not self.path
            and config.backbone.imagenet == "none"
            and config.backbone.frozen_stages < 0
        ):
            raise InputError("these settings tune a pretrained backbone; give one with --init")
        if self.run and (theirs := self.run["align"]) != (ours := prepared.preparation.align):
            raise InputError(
                f"{self.path}: its backbone is for --align {theirs}, "
                f"and {prepared.folder} has --align {ours}"
            )
        if self.run and self.run["preparation"].detector != prepared.preparation.detector:
            note(f"{self.path}: its faces were found by another detector than {prepared.folder}'s")

    def settings(self, model: str, config: Config) -> Config:
        """`config`, with the settings that the parts taken over were really made with."""
        if not self.path:
            return config
        if self.is_frozen:
            taken = [name for name in config.flat() if name.startswith("backbone.")]
        else:
            parts = [part for part in self.tuned_parts if part in STAGES[model]]
            taken = [f"{part}.{name}" for part in parts for name in getattr(config, part).shape]
        theirs = stored_config(self.path).flat() if self.run else Config().flat()
        idle = [
            name
            for name, value in config.chosen().items()
            if name in taken and value != theirs[name]
        ]
        remedy = (
            "use --init to train that backbone" if self.is_frozen else "its parts keep their sizes"
        )
        if typed := [name for name in idle if self.run and config.was_typed(name)]:
            raise InputError(
                f"setting {typed[0]} has no effect with {self.flag} {self.path}; {remedy}"
            )
        if idle:
            note(f"Without effect under {self.flag}: {', '.join(idle)}")
        return config.changed({name: theirs[name] for name in taken})
