"""The commands' arguments and help."""

import argparse
import keyword
from collections.abc import Callable
from typing import Any, NoReturn

MODEL = "MODEL", "a run folder or a SavedModel"
PEOPLE = "a folder per person, or its embeddings file"
PHOTOS = "PHOTO", "a photo or a folder of photos"
PICTURE = "FILE", "a .png, .svg or .pdf file"
# The options that several commands take.
SHARED: dict[str, dict[str, Any]] = {
    "--json": {"action": "store_true", "dest": "as_json", "help": "print the result as JSON"},
    "--mesh-model": {"metavar": "FILE", "help": "in place of its download"},
    "--threshold": {"type": float, "help": "default: the model's"},
    "--feature": {"choices": ("embedding", "relational"), "help": "relational: the PRN's output"},
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a flag is added. An option that isn't
        # given is left out, so that each default stands in one place: the function that is called.
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **kwargs)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="prn", description="Pairwise Relational Networks for face recognition.")
    group = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, *shared: str) -> Callable[..., Any]:
        subparser = group.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(command=f"{name}_" if keyword.iskeyword(name) else name)
        for flag in shared:
            subparser.add_argument(flag, **SHARED[flag])
        return lambda name, metavar, text, **more: subparser.add_argument(
            name, help=text, **({"metavar": metavar} if metavar else {}), **more
        )

    finding = ("--mesh-model",)
    add = command("demo", "Train and score models A, B and C on ORL's faces.")
    add("--out", "DIR", "default: %(default)s", default="prn-demo")

    add = command("prepare", "Detect and align photos into a prepared set.", *finding, "--json")
    add("source", "SOURCE", "a folder per person, VGGFace2, or a RecordIO set")
    add("out", "OUT", "the prepared set: a new folder, or one to update")
    add("--align", "paper|arcface", "default: paper, or arcface for RecordIO")
    add("--landmarks", "fitted|mesh", "default: fitted")
    add("--exclude", "FILE", "people to leave out, one a line")
    add("--workers", "N", "default: one for each core", type=int)

    add = command("import", "Turn a pretrained face network into a run of model A.")
    add("source", "SOURCE", "an .onnx or .keras file, hf://owner/repo/file, or sface")
    add("out", "OUT", "the run folder to create")
    add("--input", "insightface|imagenet|pixels|unit", "how it expects its pixels", type=str.lower)
    add("--bgr", None, "it expects blue first", action="store_true")
    add("--map", "TENSOR", "the feature map for the PRN; default: the last")
    add("--landmarks", "fitted|mesh", "for the faces that it is given; default: fitted")

    add = command("train", "Train model A, B or C on a prepared set, or resume.")
    add(
        "--model", None, "the paper's model", required=True, type=str.upper, choices=("A", "B", "C")
    )
    add("--data", "PREPARED", "from prn prepare", required=True)
    add("--out", "RUN", "the run folder to create or resume", required=True)
    presets = "demo, cpu, paper, orientation or finetune"
    add("--preset", "NAME", f"{presets}; default: cpu, or finetune on an imported model")
    add("--backbone", "RUN|FILE.keras", "a trained backbone, which stays frozen")
    add("--init", "RUN|FILE.keras", "start from its weights, and train every part")
    add("--score", ("BENCHMARK", "DATA"), "score it after each epoch", nargs=2)
    add("--devices", "N", "default: every GPU", type=int)
    add("--config", "FILE.toml", "settings that override the preset", default=None)
    add("--set", "KEY=VALUE", "as in prn.units=256", action="append", default=[], dest="settings")

    add = command("evaluate", "Score a model or embeddings.", *finding, "--feature", "--json")
    benchmarks = "folder, lfw, cfp, cplfw, calfw, bin, ytf, ijba, ijbb or ijbc"
    add("benchmark", "BENCHMARK", benchmarks, type=str.lower)
    add("data", "DATA", "the benchmark's folder, or the .bin file")
    add("--model", *MODEL)
    add("--embeddings", "FILE.npz", "any system's embeddings, in place of --model")
    add("--out", "DIR", "also write the scores and the plots")
    add("--mirror", None, "average each face with its mirror image", action="store_true")

    add = command("embed", "Write the embeddings of photos to a file.", *finding, "--feature")
    add("model", *MODEL)
    add("photos", *PHOTOS, nargs="+")
    add("--out", "FILE.npz", "the embeddings file", required=True)
    add("--central-crop", "SHARE", "of a photo with no face (0.5 for LFW), not a skip", type=float)
    add("--all-faces", None, "every face, with its box", action="store_true")

    deciding = (*finding, "--threshold", "--json")
    add = command("verify", "Say whether two photos show the same person.", *deciding)
    add("model", *MODEL)
    add("photos", "PHOTO", "the two photos", nargs=2)

    add = command("identify", "Say which person of a gallery each photo shows, if any.", *deciding)
    add("model", *MODEL)
    add("gallery", "GALLERY", PEOPLE)
    add("photos", *PHOTOS, nargs="+")

    add = command("calibrate", "Set a model's threshold on people new to it.", *finding, "--json")
    add("model", *MODEL)
    add("people", "PEOPLE", PEOPLE)
    add("--far", "RATE", "the false-accept rate; default: %(default)s", type=float, default=0.01)

    add = command("explain", "Draw the pairs of face parts that matter most.", *finding)
    add("model", *MODEL)
    add("photo", "PHOTO", "the face to explain")
    add("other", "PHOTO", "explain the two photos' distance", nargs="?")
    add("--out", *PICTURE, required=True)

    add = command("report", "Compare runs on one HTML page.")
    add("runs", "RUN", "finished or not", nargs="+")
    add("--out", "FILE.html", "the page", required=True)

    add = command("export", "Write a run's model as a SavedModel or as ONNX.")
    add("run", "RUN", "a finished run")
    add("out", "OUT", "the new folder, or the new .onnx file")
    add("--format", None, "default: savedmodel", type=str.lower, choices=("savedmodel", "onnx"))

    add = command("pose", "Estimate the roll, yaw and pitch of faces, in degrees.", "--json")
    add("photos", *PHOTOS, nargs="+")

    add = command("plot", "Plot the margin's gradient scale.")
    add("figure", None, "what to plot", choices=("gradient-scale",))
    add("--scale", "S", "default: the run's, or 64", type=float)
    add("--margin", "M", "default: the run's, or 0.4", type=float)
    add("--xi", "XI", "a curve each; default: -1 -0.5 0 0.5 1", type=float, nargs="+")
    add("--rival-cosine", "COS", "default: 0", type=float)
    add("--run", "RUN", "also show where this run's faces fall on the map")
    add("--csv", "FILE.csv", "also write the curves' numbers")
    add("--out", *PICTURE, required=True)
    return parser
