"""The commands' arguments and help."""

import argparse
from typing import Any, NoReturn

from prn_keras.cli import commands

MODEL: dict[str, Any] = {"metavar": "MODEL", "help": "a run folder or a SavedModel"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="prn", description="Pairwise Relational Networks for face recognition.")
    group = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        subparser = group.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(command=getattr(commands, name))
        return subparser

    demo = command("demo", "Train and score models A, B and C on ORL's faces.")
    demo.add_argument("--out", default="prn-demo", metavar="DIR", help="default: %(default)s")

    prepare = command("prepare", "Detect and align photos into a prepared set.")
    prepare.add_argument(
        "source", metavar="SOURCE", help="a folder per person, VGGFace2, or a RecordIO set"
    )
    prepare.add_argument(
        "out", metavar="OUT", help="the prepared set: a new folder, or one to update"
    )
    prepare.add_argument(
        "--align", choices=("paper", "arcface"), help="default: paper, or arcface for RecordIO"
    )
    prepare.add_argument("--landmarks", choices=("fitted", "mesh"), help="default: fitted")
    prepare.add_argument("--exclude", metavar="FILE", help="people to leave out, one a line")
    prepare.add_argument("--workers", type=int, metavar="N", help="default: one for each core")

    train = command("train", "Train model A, B or C on a prepared set, or resume.")
    train.add_argument("--model", required=True, type=str.upper, choices=("A", "B", "C"))
    train.add_argument("--data", required=True, metavar="PREPARED")
    train.add_argument(
        "--out", required=True, metavar="RUN", help="the run folder to create or resume"
    )
    train.add_argument(
        "--preset", default="cpu", help="demo, cpu, paper or orientation; default: cpu"
    )
    train.add_argument(
        "--backbone", metavar="RUN|FILE.keras", help="a trained backbone; skips the first stage"
    )
    train.add_argument(
        "--score", nargs=2, metavar=("BENCHMARK", "DATA"), help="score it after each epoch"
    )
    train.add_argument("--devices", type=int, metavar="N", help="default: every GPU")
    train.add_argument("--config", metavar="FILE.toml", help="settings that override the preset")
    train.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="as in prn.units=256"
    )

    evaluate = command("evaluate", "Score a model or an embeddings file.")
    evaluate.add_argument(
        "benchmark",
        metavar="BENCHMARK",
        type=str.lower,
        help="folder, lfw, cfp, cplfw, calfw, bin, ytf, ijba, ijbb or ijbc",
    )
    evaluate.add_argument("data", metavar="DATA", help="the benchmark's folder, or the .bin file")
    evaluate.add_argument("--out", metavar="DIR", help="also write the scores and the plots")
    evaluate.add_argument(
        "--mirror", action="store_true", help="average each face with its mirror image"
    )
    scored = evaluate.add_mutually_exclusive_group(required=True)
    scored.add_argument("--model", help="a run folder or a SavedModel")
    scored.add_argument("--embeddings", metavar="FILE.npz", help="any system's embeddings")

    embed = command("embed", "Write the embeddings of photos to a file.")
    embed.add_argument("model", **MODEL)
    embed.add_argument("photos", nargs="+", metavar="PHOTO_OR_FOLDER")
    embed.add_argument("--out", required=True, metavar="FILE.npz")
    embed.add_argument(
        "--central-crop",
        type=float,
        metavar="SHARE",
        help="embed this share of a photo with no face (0.5 for LFW); default: skip the photo",
    )

    embed.add_argument("--all-faces", action="store_true", help="every face, with its box")

    verify = command("verify", "Say whether two photos show the same person.")
    verify.add_argument("model", **MODEL)
    verify.add_argument("photos", nargs=2, metavar="PHOTO")

    people = "a folder per person, or its embeddings file"
    identify = command("identify", "Say which person of a gallery each photo shows, if any.")
    identify.add_argument("model", **MODEL)
    identify.add_argument("gallery", metavar="GALLERY", help=people)
    identify.add_argument(
        "photos", nargs="+", metavar="PHOTO", help="a photo or a folder of photos"
    )

    calibrate = command("calibrate", "Set a model's threshold on people it never trained on.")
    calibrate.add_argument("model", **MODEL)
    calibrate.add_argument("people", metavar="PEOPLE", help=people)
    calibrate.add_argument("--far", type=float, help="the false-accept rate; default: 0.01")

    explain = command("explain", "Draw the pairs of face parts that matter most.")
    explain.add_argument("model", **MODEL)
    explain.add_argument("photo", metavar="PHOTO")
    explain.add_argument(
        "other", nargs="?", metavar="PHOTO", help="explain the two photos' distance"
    )

    report = command("report", "Compare runs on one HTML page.")
    report.add_argument("runs", nargs="+", metavar="RUN")
    report.add_argument("--out", required=True, metavar="FILE.html")

    export = command("export", "Write a run's model as a SavedModel or as ONNX.")
    export.add_argument("run", metavar="RUN")
    export.add_argument("out", metavar="OUT", help="the new folder, or the new .onnx file")
    export.add_argument(
        "--format", type=str.lower, choices=("savedmodel", "onnx"), help="default: savedmodel"
    )

    pose = command("pose", "Estimate the roll, yaw and pitch of faces, in degrees.")
    pose.add_argument("photos", nargs="+", metavar="PHOTO", help="a photo or a folder of photos")

    plot = command("plot", "Plot the margin's gradient scale.")
    plot.add_argument("figure", choices=("gradient-scale",))
    plot.add_argument("--scale", type=float, metavar="S", help="default: the run's, or 64")
    plot.add_argument("--margin", type=float, metavar="M", help="default: the run's, or 0.4")
    plot.add_argument("--xi", type=float, nargs="+", help="a curve each; default: -1 -0.5 0 0.5 1")
    plot.add_argument("--rival-cosine", type=float, metavar="COS", help="default: 0")
    plot.add_argument("--run", help="also show where this run's faces fall on the map")
    plot.add_argument("--csv", metavar="FILE.csv", help="also write the curves' numbers")

    for subparser in (explain, plot):
        subparser.add_argument(
            "--out", required=True, metavar="FILE", help="a .png, .svg or .pdf file"
        )
    for subparser in (verify, identify):
        subparser.add_argument("--threshold", type=float, help="default: the model's")
    for subparser in (evaluate, embed):
        subparser.add_argument(
            "--feature",
            choices=("embedding", "relational"),
            help="relational is the PRN's output alone",
        )
    for subparser in (prepare, evaluate, embed, verify, identify, calibrate, explain):
        subparser.add_argument("--mesh-model", metavar="FILE", help="in place of its download")
    for subparser in (prepare, evaluate, verify, identify, calibrate, pose):
        subparser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser
