"""The `prn` command: parse, call, print. Nothing heavy is imported until a command runs."""

import argparse
import json
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import data_tools
import prn_keras
from data_tools.errors import InputError
from data_tools.progress import note
from prn_keras import tables

SKIPS_SHOWN = 10


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        args.command(args)
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return _fail("interrupted", status=130)
    return 0


def _demo(args: argparse.Namespace) -> None:
    from prn_keras.demo import run_demo

    print(tables.demo_report(run_demo(args.out), args.out))


def _prepare(args: argparse.Namespace) -> None:
    options = _pick(args, "align", "landmarks", "mesh_model", "workers")
    summary = data_tools.prepare(args.source, args.out, **options)
    _list_skipped(summary.skipped, f"; see {args.out}/skipped.txt")
    if summary.stale:
        note(f"{summary.stale} stored faces are of photos since changed or removed. They stay.")
    counts = {"people": summary.people, "faces": summary.faces, "skipped": len(summary.skipped)}
    text = ", ".join(f"{count} {name}" for name, count in counts.items())
    print(json.dumps(counts | {"new": summary.new}) if args.json else f"{args.out}: {text}")


def _train(args: argparse.Namespace) -> None:
    config = prn_keras.load_config(args.preset, args.config, args.set)
    options = _pick(args, "backbone", "devices")
    run = prn_keras.train(args.model, args.data, args.out, config, **options)
    print(tables.run_report(run, args.out))


def _evaluate(args: argparse.Namespace) -> None:
    options = _pick(args, "model", "embeddings", "feature", "mesh_model")
    figures = prn_keras.evaluate(args.benchmark, args.data, **options)
    print(json.dumps(figures) if args.json else tables.figures_table(figures))


def _embed(args: argparse.Namespace) -> None:
    options = _pick(args, "feature", "central_crop", "mesh_model")
    result = prn_keras.embed(args.model, args.photos, args.out, **options)
    _list_skipped(result.skipped, "", shown=len(result.skipped))
    crops = f", {len(result.missing_faces)} of central crops" if result.missing_faces else ""
    print(f"{args.out}: {len(result.paths)} embeddings{crops}, {len(result.skipped)} skipped")


def _pose(args: argparse.Namespace) -> None:
    from data_tools.photo_poses import photo_poses

    poses, skipped = photo_poses(args.photos)
    _list_skipped(skipped, "", shown=len(skipped))
    rows = [{"path": path, **pose._asdict()} for path, pose in poses.items()]
    print(json.dumps(rows) if args.json else tables.pose_table(poses))


def _plot(args: argparse.Namespace) -> None:
    options = _pick(args, "scale", "margin", "xi", "rival_cosine", "run", "csv")
    prn_keras.plot_gradient_scale(args.out, **options)
    print(args.out)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="prn", description="Pairwise Relational Networks for face recognition.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(command=run)
        return subparser

    demo = command("demo", _demo, "Train and score models A, B and C on ORL's faces.")
    demo.add_argument("--out", default="prn-demo", metavar="DIR", help="default: %(default)s")

    prepare = command("prepare", _prepare, "Detect and align photos into a prepared set.")
    prepare.add_argument("source", metavar="SOURCE", help="a folder with a folder per person")
    prepare.add_argument(
        "out", metavar="OUT", help="the prepared set: a new folder, or one to update"
    )
    prepare.add_argument("--align", choices=("paper", "arcface"), help="default: paper")
    prepare.add_argument("--landmarks", choices=("fitted", "mesh"), help="default: fitted")
    prepare.add_argument("--workers", type=int, metavar="N", help="default: one for each core")

    train = command("train", _train, "Train model A, B or C on a prepared set.")
    train.add_argument("--model", required=True, type=str.upper, choices=("A", "B", "C"))
    train.add_argument("--data", required=True, metavar="PREPARED")
    train.add_argument("--out", required=True, metavar="RUN", help="the run folder to create")
    train.add_argument(
        "--preset", default="cpu", help="demo, cpu, paper or orientation; default: cpu"
    )
    train.add_argument("--backbone", metavar="RUN", help="reuse this run's trained backbone")
    train.add_argument("--devices", type=int, metavar="N", help="default: every GPU")
    train.add_argument("--config", metavar="FILE.toml", help="settings that override the preset")
    train.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="as in prn.units=256"
    )

    evaluate = command("evaluate", _evaluate, "Score a model or an embeddings file.")
    evaluate.add_argument("benchmark", metavar="BENCHMARK", type=str.lower, help="lfw or folder")
    evaluate.add_argument("data", metavar="DATA", help="the benchmark's folder")
    scored = evaluate.add_mutually_exclusive_group(required=True)
    scored.add_argument("--model", help="a run folder or a SavedModel")
    scored.add_argument("--embeddings", metavar="FILE.npz", help="any system's embeddings")

    embed = command("embed", _embed, "Write the embeddings of photos to a file.")
    embed.add_argument("model", metavar="MODEL", help="a run folder or a SavedModel")
    embed.add_argument("photos", nargs="+", metavar="PHOTO_OR_FOLDER")
    embed.add_argument("--out", required=True, metavar="FILE.npz")
    embed.add_argument(
        "--central-crop",
        type=float,
        metavar="SHARE",
        help="embed this share of a photo with no face (0.5 for LFW); default: skip the photo",
    )

    pose = command("pose", _pose, "Estimate the roll, yaw and pitch of faces, in degrees.")
    pose.add_argument("photos", nargs="+", metavar="PHOTO", help="a photo or a folder of photos")

    plot = command("plot", _plot, "Plot the margin's gradient scale.")
    plot.add_argument("figure", choices=("gradient-scale",))
    plot.add_argument("--out", required=True, metavar="FILE", help="a .png, .svg or .pdf file")
    plot.add_argument("--scale", type=float, metavar="S", help="default: the run's, or 64")
    plot.add_argument("--margin", type=float, metavar="M", help="default: the run's, or 0.4")
    plot.add_argument("--xi", type=float, nargs="+", help="a curve each; default: -1 -0.5 0 0.5 1")
    plot.add_argument("--rival-cosine", type=float, metavar="COS", help="default: 0")
    plot.add_argument("--run", help="also show where this run's faces fall on the map")
    plot.add_argument("--csv", metavar="FILE.csv", help="also write the curves' numbers")

    for subparser in (evaluate, embed):
        subparser.add_argument(
            "--feature",
            choices=("embedding", "relational"),
            help="relational is the PRN's output alone",
        )
    for subparser in (prepare, evaluate, embed):
        subparser.add_argument("--mesh-model", metavar="FILE", help="in place of its download")
    for subparser in (prepare, evaluate, pose):
        subparser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def _pick(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options that were given, so that each default stands in one place."""
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _list_skipped(skipped: Mapping[str, str], where: str, shown: int = SKIPS_SHOWN) -> None:
    for path, reason in list(skipped.items())[:shown]:
        note(f"Skipped {path}: {reason}")
    if len(skipped) > shown:
        note(f"Skipped {len(skipped) - shown} more{where}")


def _fail(message: str, status: int = 1) -> int:
    note(f"prn: {message}")
    return status
