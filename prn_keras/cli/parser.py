"""The commands' arguments."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from prn_keras import __version__
from prn_keras.cli.help_texts import COMMANDS, overview

MODEL = (
    "MODEL",
    "a name from prn models, a run folder, or an exported folder, .onnx or .tflite file",
)
PEOPLE = "a folder per person, its prepared set, or its embeddings file"
PHOTOS = "PHOTO", "a photo or a folder of photos"
ANYTHING = "PHOTO", "a photo, a video, a folder, a prepared set or an embeddings file"
PICTURE = "FILE", "a .png, .svg or .pdf file"
# The options that several commands take.
SHARED: dict[str, dict[str, Any]] = {
    "--json": {"action": "store_true", "dest": "as_json", "help": "print the result as JSON"},
    "--mesh-model": {"metavar": "FILE", "help": "the face mesh, in place of its download"},
    "--detector": {
        "metavar": "mtcnn|yunet",
        "type": str.lower,
        "help": "default: the model's, or mtcnn",
    },
    "--detector-model": {"metavar": "FILE", "help": "YuNet's, in place of its download"},
    "--overwrite": {"action": "store_true", "help": "replace a file that prn did not write"},
    "--trust-embeddings": {
        "action": "store_true",
        "help": "take an embeddings file with no fingerprint as this model's",
    },
    "--plugin": {
        "metavar": "FILE.py|MODULE",
        "action": "append",
        "dest": "plugins",
        "help": "your own losses, relations or backbones",
    },
    "--feature": {"choices": ("embedding", "relational"), "help": "relational: the PRN's output"},
}


INPUTS = {
    "--model",
    "--embeddings",
    "--data",
    "--backbone",
    "--init",
    "--config",
    "--exclude",
    "--groups",
    "--gallery",
    "--against",
}


class _Once(argparse.Action):
    """By default, a second --model would replace the first in silence."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest, self.default) is not self.default:
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a flag is added. An option that isn't
        # given is left out, so that each default stands in one place: the function that is called.
        super().__init__(
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            **kwargs,
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="prn",
        description="Pairwise Relational Networks for face recognition.",
        epilog=overview(),
    )
    parser.add_argument("--version", action="version", version=f"prn-keras {__version__}")
    group = parser.add_subparsers(required=True, metavar="COMMAND", help="one of those below")

    def command(function: str, *shared: str) -> Callable[..., Any]:
        """`function` runs it, and is given as module:name."""
        name = function.partition(":")[2].strip("_")
        subparser = group.add_parser(
            name, description=COMMANDS[name].description(), epilog=COMMANDS[name].epilog()
        )
        subparser.set_defaults(command=f"{__package__}.{function}")
        common = subparser.add_argument_group("common options")
        for flag in shared:
            common.add_argument(flag, **SHARED[flag])

        def add(flag: str, metavar: Any, text: str, **more: Any) -> None:
            more |= {"action": _Once} if flag in INPUTS else {}
            subparser.add_argument(
                flag, help=text, **more | ({"metavar": metavar} if metavar else {})
            )

        return add

    finding = ("--detector", "--detector-model", "--mesh-model")
    command("recognition:models", "--json")

    add = command("training:demo")
    add("--out", "DIR", "default: %(default)s", default="prn-demo")
    add("--seed", "N", "default: 0", type=int)

    add = command("collections:prepare", *finding, "--json")
    add("source", "SOURCE", "a folder per person, VGGFace2, or a RecordIO set")
    add("out", "OUT", "the prepared set: a new folder, or one to update")
    add("--align", "paper|arcface", "default: paper, or arcface for RecordIO")
    add("--landmarks", "fitted|mesh", "default: fitted, or mesh with YuNet")
    add("--exclude", "FILE", "people to leave out, such as those of a test set")
    add(
        "--sync",
        None,
        "delete the faces of removed photos, which are otherwise set aside",
        action="store_true",
    )
    add("--workers", "N", "default: one for each core", type=int)

    add = command("collections:inspect", *finding, "--json", "--overwrite", "--plugin")
    add("prepared", "PREPARED", "from prn prepare; for --against alone, also what that takes")
    add(
        "--model", "MODEL", "also find misplaced photos, mixed folders, duplicates and split people"
    )
    add("--against", "OTHER", "also find the people who are in this set or folder too")
    add("--out", "FILE", "a page with the faces (.html), or a list for --exclude (.txt)")

    add = command(
        "collections:cluster", *finding, "--trust-embeddings", "--json", "--overwrite", "--plugin"
    )
    add("model", *MODEL)
    add("photos", *ANYTHING, nargs="+")
    add("--all-faces", None, "group every face, and not only each main one", action="store_true")
    add(
        "--threshold",
        "DISTANCE",
        "the largest mean distance in a group; default: from the calibration",
        type=float,
    )
    add("--out", "FILE", "a table (.csv) or a page of faces (.html)")

    add = command("training:import_", "--detector", "--plugin")
    add(
        "source",
        "SOURCE",
        "an .onnx, .keras or .h5 file, hf://owner/repo/file, or a name from prn models",
    )
    add("out", "OUT", "the run folder to create")
    add("--input", "insightface|imagenet|pixels|unit", "how it expects its pixels", type=str.lower)
    add("--bgr", None, "it expects blue first", action="store_true")
    add("--map", "TENSOR", "the feature map for the PRN; default: the last")
    add("--output", "NAME", "the output that is the embedding, where several could be")
    add("--size", "N", "its input's side, if the file leaves that free; default: 112", type=int)
    add("--landmarks", "fitted|mesh", "for the faces that it is given; default: as for prepare")

    add = command("training:adapt", "--json", "--plugin")
    add("model", "MODEL", "a name from prn models, or a run folder")
    add("data", "DATA", "a folder per person, or a set from prn prepare")
    add("--out", "RUN", "the run folder to create", required=True)
    add(
        "--occlusion", None, "also fit to faces with painted masks and glasses", action="store_true"
    )

    add = command("training:train", "--plugin")
    add(
        "--model", None, "the paper's model", required=True, type=str.upper, choices=("A", "B", "C")
    )
    add("--data", "DATA", "a folder per person, or a set from prn prepare", required=True)
    add("--out", "RUN", "the run folder to create or resume", required=True)
    presets = "demo, cpu, paper, orientation or finetune"
    add("--preset", "NAME", f"{presets}; default: cpu, or finetune on a pretrained model")
    add("--backbone", "NAME|RUN|FILE.keras", "a trained backbone, which stays frozen")
    add("--init", "NAME|RUN|FILE.keras", "start from its weights, and train every part")
    add(
        "--score",
        ("BENCHMARK", "DATA"),
        "score a set of pairs after each epoch; may be repeated",
        nargs=2,
        action="append",
    )
    add("--devices", "N", "default: every GPU", type=int)
    add("--map-cache", "DIR", "keep the frozen backbone's maps here, for other runs on it")
    add("--config", "FILE.toml", "settings that override the preset", default=None)
    add(
        "--set",
        "KEY=VALUE",
        "a setting, as in seed=1",
        action="append",
        default=[],
        dest="settings",
    )

    add = command("training:study", "--json", "--plugin")
    add("file", "FILE.toml", "the study's rows, seeds and tests")
    add("--out", "DIR", "the folder to create, or to carry on in", required=True)
    add("--data", "DATA", "the training photos or prepared set, in place of the file's")
    add("--test", "NAME=DATA", "a path for one of its tests", action="append", dest="tests")
    add(
        "--set",
        "KEY=VALUE",
        "a setting for each row that has the part",
        action="append",
        dest="settings",
    )
    add("--plan", None, "train nothing, but time a few steps of each stage", action="store_true")
    add("--devices", "N", "default: every GPU", type=int)

    add = command("scoring:evaluate", *finding, "--feature", "--json", "--overwrite", "--plugin")
    benchmarks = "folder, pairs, search, lfw, cfp, cplfw, calfw, bin, ytf, ijba, ijbb or ijbc"
    add("benchmark", "BENCHMARK", benchmarks, type=str.lower)
    add("data", "DATA", "the benchmark's folder, a prepared set, or the .csv or .bin file")
    add("--model", *MODEL)
    add("--embeddings", "FILE.npz", "any system's embeddings, in place of --model")
    add("--photos", "DIR", "what the paths of pairs are relative to; default: the file's folder")
    add("--gallery", "GALLERY", "for search: the people whom DATA's photos are looked up among")
    add("--groups", "FILE.csv", "also score each group of a table by path or person")
    add("--out", "DIR", "also write the scores, the plots and a page of errors")
    add("--face-cache", "DIR", "keep the aligned faces here, for other models")
    add("--mirror", None, "average each face with its mirror image", action="store_true")

    add = command(
        "recognition:embed", *finding, "--feature", "--trust-embeddings", "--overwrite", "--plugin"
    )
    add("model", *MODEL)
    add("photos", *ANYTHING, nargs="+")
    add("--out", "FILE.npz", "the embeddings file", required=True)
    add("--central-crop", "SHARE", "if no face is found, crop this share; LFW: 0.5", type=float)
    add("--all-faces", None, "every face, and not only each main one", action="store_true")

    deciding = (*finding, "--json", "--plugin")
    add = command("recognition:verify", *deciding)
    add("model", *MODEL)
    add("photos", "PHOTO", "each a photo, a folder of one person or a video", nargs=2)
    add("--threshold", "DISTANCE", "decide by this distance alone", type=float)

    add = command("recognition:identify", *deciding, "--trust-embeddings")
    add("model", *MODEL)
    add("gallery", "GALLERY", PEOPLE)
    add("--top", "K", "also list the K nearest people", type=int)
    add("--all-faces", None, "search every face, and list the photos found", action="store_true")
    either = group.choices["identify"].add_mutually_exclusive_group()
    either.add_argument(
        "--fpir",
        metavar="RATE",
        type=float,
        help="the share of strangers who get a name; default: 0.01",
    )
    either.add_argument(
        "--threshold", metavar="DISTANCE", type=float, help="decide by this distance alone"
    )
    add("photos", "PROBE", ANYTHING[1], nargs="+")

    add = command("recognition:calibrate", *deciding, "--trust-embeddings")
    add("model", *MODEL)
    add("people", "PEOPLE", PEOPLE, nargs="?")
    add("--far", "RATE", "the false-accept rate; default: 0.001", type=float)
    add("--reset", None, "give a named model its own calibration back", action="store_true")

    add = command("recognition:explain", *finding, "--overwrite", "--plugin")
    add("model", *MODEL)
    add("photo", "PHOTO", "the face to explain")
    add("other", "PHOTO", "explain the two photos' distance", nargs="?")
    add("--out", *PICTURE, required=True)

    add = command("scoring:compare", "--json", "--overwrite")
    add(
        "evaluations",
        "EVALUATION",
        "from evaluate --out, a run, or NAME=SEED,SEED,...; the first is the baseline",
        nargs="+",
    )
    add("--title", "TEXT", "the title of the figure or the page")
    add(
        "--conditions", None, "set evaluations of different pairs side by side", action="store_true"
    )
    add("--out", "FILE", "a page (.html), curves (.pdf, .svg, .png) or a table (.csv, .md, .tex)")

    add = command("scoring:report", "--overwrite", "--plugin")
    add("runs", "RUN", "a run folder, finished or not", nargs="+")
    add("--out", "FILE.html", "the page", required=True)

    add = command("training:export", "--plugin")
    add("run", "RUN", "a finished run, or a name from prn models")
    add("out", "OUT", "the new folder, .onnx file or .tflite file")
    add(
        "--format",
        None,
        "default: by the name's ending, or else savedmodel",
        type=str.lower,
        choices=("savedmodel", "onnx", "tflite"),
    )

    add = command("collections:pose", *finding, "--json")
    add("photos", *PHOTOS, nargs="+")

    add = command("scoring:plot", "--overwrite", "--plugin")
    add("figure", None, "what to plot", choices=("gradient-scale",))
    add("--scale", "S", "default: the run's, or 64", type=float)
    add("--margin", "M", "default: the run's, or 0.4", type=float)
    add("--xi", "XI", "a curve each; default: -1 -0.5 0 0.5 1", type=float, nargs="+")
    add("--rival-cosine", "COS", "default: 0", type=float)
    add("--run", "RUN", "also show where this run's faces fall on the map")
    add("--csv", "FILE.csv", "also write the curves: theta, xi and abs_g")
    add("--out", *PICTURE, required=True)
    return parser
