"""What `--help` says of each command, and the groups in which it lists them."""

import textwrap
from typing import NamedTuple

WIDTH = 79


class Help(NamedTuple):
    summary: str
    examples: list[str]
    details: str = ""

    def description(self) -> str:
        paragraphs = [self.summary, *filter(None, self.details.split("\n"))]
        return "\n\n".join(
            textwrap.fill(text, WIDTH, break_on_hyphens=False) for text in paragraphs
        )

    def epilog(self) -> str:
        heading = "examples:" if len(self.examples) > 1 else "example:"
        return "\n  ".join([heading, *self.examples])


GROUPS: dict[str, dict[str, Help]] = {
    "get started": {
        "demo": Help(
            "Train and score models A, B and C on ORL's faces.",
            ["prn demo --out prn-demo"],
            "It needs the demo extra, and downloads nothing.",
        ),
        "models": Help("List the pretrained models that work by name.", ["prn models"]),
    },
    "prepare and check photos": {
        "prepare": Help(
            "Detect and align photos into a prepared set.",
            [
                "prn prepare photos prepared",
                "prn prepare photos prepared --align arcface --detector yunet",
            ],
            "Run it again to update the set. A moved photo is recognised by its contents, and "
            "takes its new folder's person. The face of a removed photo is set aside, and comes "
            "back if the photo does. --sync is refused if such a photo lies behind a broken link.\n"
            "Hidden files, and files without an image ending, are ignored. SOURCE is refused if "
            "its people look like a split (train, val), or if it has one folder that holds the "
            "others. An update is refused if SOURCE is above or below the folder that the set "
            "was made from, or has none of its photos.\n"
            "--exclude takes a name a line, or a table's first column. Letter case, Unicode form, "
            "and _ against a space don't matter, and names that match nobody are reported. The "
            "set remembers the names. To remove someone whom it already holds, add --sync.\n"
            "A RecordIO set names its people by their labels. If two thirds of a sample of its "
            "faces lie within 5 pixels of ArcFace's template, only those that are plainly off it "
            "are aligned again. Otherwise all that are off it are. For VGGFace2, a note counts the "
            "photos that its .csv files leave out.",
        ),
        "inspect": Help(
            "Summarise a prepared set, and find its mistakes.",
            [
                "prn inspect prepared --model mobilefacenet --out faces.html",
                "prn inspect prepared --model mobilefacenet --against lfw --out overlap.txt",
            ],
            "Its limits on distances come from the model's calibration, if any, and from the "
            "spread of the set's own distances. The page shows up to 100 findings of each kind. "
            "Since you may have edited a .txt list, only --overwrite replaces one.",
        ),
        "cluster": Help(
            "Sort unlabelled photos by person.",
            ["prn cluster mobilefacenet photos --out people.html"],
            "Groups are joined by average linkage, and a poor condition that two faces share "
            "counts against them. A first pass estimates the number of people. The threshold is "
            "then the one for a false accept rate of 0.15 divided by that number, and at most "
            "0.001. A group stands only if two of its faces also match at 0.004 divided by that "
            "number. Both are tightened where these people are unusually alike.",
        ),
        "pose": Help(
            "Estimate the head's roll, yaw and pitch, in degrees.",
            ["prn pose one.jpg other.jpg"],
            "Roll is positive clockwise, yaw when the nose points to the image's left, and pitch "
            "when it points up. Roll is in the image's plane, so a profile that nods reads as "
            "rolled.",
        ),
    },
    "make a model": {
        "train": Help(
            "Train model A, B or C on photos, or resume.",
            [
                "prn train --model C --init mobilefacenet --data photos --out runs/C",
                "prn train --model A --data prepared --out runs/A --set backbone.epochs=8",
                "prn train --model B --backbone runs/A --data prepared --out runs/B",
            ],
            "The same command resumes a stopped run, and leaves a finished one as it is. "
            "Ctrl-C or SIGTERM finishes the step and "
            "saves, and a second Ctrl-C stops at once. If the newest checkpoint is damaged, the "
            "one before it is used. A full disk, or a loss or weight that is not finite, stops the "
            "run and keeps the last good checkpoint. A second trainer on the folder is refused.\n"
            "A resumed run keeps its stored settings, even if its preset or config.toml has "
            "changed. Other data, another model or backbone, or other values in --set or --config "
            "are refused. checkpoint_seconds, --devices and --score may change.\n"
            "--init and --backbone take a .keras network from crops (N x H x W x 3, RGB in 0..1) "
            "to a feature map, or to a map and an embedding. It may hold no Lambda code. For one "
            "that gives only an embedding, use prn import. RUN/model.keras stands for its run, "
            "but a copy of it elsewhere gives only the backbone.\n"
            "docs/training.md lists the settings.",
        ),
        "adapt": Help(
            "Fit a model to your photos, with no training.",
            ["prn adapt mobilefacenet photos --out runs/adapted"],
            "It needs 10 people with two photos or more. An eighth of them, and at least five, "
            "are held out to judge the fit. The fit reads up to 24 faces a person, and 20,000 in "
            "all.",
        ),
        "import": Help(
            "Turn a pretrained face network into a run of model A.",
            ["prn import w600k_r50.onnx runs/imported --input insightface --detector yunet"],
            "--input says what the network expects of a pixel p in 0..255: insightface is "
            "(p - 127.5) / 127.5, imagenet uses that set's mean and deviation, pixels is p, and "
            "unit is p / 255. A network that scales its own pixels accepts only the one that fits. "
            "Its input may be any square of 16 to 1,024 pixels, or 112 x 96, with channels first "
            "or last and any batch size.\n"
            "--map names a tensor or a Keras layer. The default is the last map, or a "
            "transformer's last tokens without the class token. A wrong name lists the last map "
            "of each size. Where the last is only 3 x 3, as in EdgeFace, the landmarks have few "
            "cells to share.\n"
            "--output may also name an inner tensor or layer. Without it, lengths, maps and class "
            "probabilities are passed over.\n"
            "The import fails if its embeddings differ from the original's by over 0.1% of their "
            "length, or 2% for a float16 or uint8 file. Whatever doesn't depend on the pixels is "
            "folded into constants, and any other unknown operator is refused by name. No code "
            "from the file is run, so convert an .h5 file with a Lambda or TFOpLambda layer to "
            "ONNX first.",
        ),
        "calibrate": Help(
            "Set a model's threshold on people new to it.",
            ["prn calibrate runs/C other_people", "prn calibrate mobilefacenet --reset"],
            "People whom the run trained on are left out, by name. Of over 10,000 faces, a sample "
            "is taken. A rate up to 25 times rarer than their pairs can show is estimated from "
            "the tail. A named model's calibration is stored in your cache folder.\n"
            "A model whose EER on these people is over 30% is refused. So is an imported one that "
            "tells five people or more apart clearly better with another --input or --bgr.",
        ),
        "export": Help(
            "Write a run's model as a folder, as ONNX or for LiteRT.",
            ["prn export runs/C model.onnx", "prn export runs/C exported"],
            "A folder is a SavedModel with a model card, a script embed.py that needs no "
            "prn-keras, and the weights for --init. A .tflite file takes one face at a time, and "
            "the others any batch size. Each is loaded and compared with its source before it is "
            "put in place.",
        ),
    },
    "recognise faces": {
        "verify": Help(
            "Say whether two photos, folders or videos show one person.",
            ["prn verify mobilefacenet one.jpg other.jpg"],
            "The exit status is 0 for any answer. A photo with no face is an error.\n"
            "A folder or a video is pooled into one mean embedding, in which poor faces count for "
            "less. Faces that don't match the main person are left out, with a note. If that "
            'person has under 60% of the weight, the answer is "Cannot tell".',
        ),
        "identify": Help(
            "Say which person of a gallery each photo shows, if any.",
            [
                "prn identify mobilefacenet known_people one.jpg clip.mp4 --top 3",
                "prn identify mobilefacenet archive.npz one.jpg --all-faces",
            ],
            "The threshold is set for this gallery's size, from the model's calibration. Rates "
            "rarer than the calibration could measure are extrapolated. The threshold is "
            "tightened where the gallery's people are more alike than the calibration's.\n"
            "With --all-faces, a folder counts as a person only if most of its photos' main faces "
            "are one person's, and its name is no date.",
        ),
        "embed": Help(
            "Write the embeddings of photos and videos to a file.",
            [
                "prn embed mobilefacenet photos --out gallery.npz",
                "prn embed mobilefacenet gallery.npz more_photos --out gallery.npz",
            ],
            "Both photos and photos/* take the folders in photos as the people. Photos with no "
            "face are skipped and listed. With --all-faces, only photo#1, the main face, gets its "
            "folder's person.\n"
            "An embeddings file among the photos keeps all its faces, and a photo that it holds "
            "is not embedded again. Another photo of the same name gets its folder's in front.\n"
            "Videos may be MP4, MOV, Matroska, WebM, AVI, MPEG, WMV, FLV or Ogg, known by their "
            "endings. Playlists are refused, and a truncated file is read as far as it goes. "
            "Doubtful detections are left out, as are brief or blurred moments in another track's "
            "place.",
        ),
        "explain": Help(
            "Draw the pairs of face parts that matter most.",
            [
                "prn explain runs/C one.jpg --out pairs.png",
                "prn explain runs/C one.jpg other.jpg --out distance.png",
            ],
            "It needs model B or C, as a run or a SavedModel. Left and right are the image's.\n"
            "Ten face parts make 55 pairs. Leaving a pair out of the PRN's sum would mostly "
            "measure how many landmarks it has. So each pair gets the same test: a 55th of the sum "
            "is changed from that pair's relation to the face's average relation. The pair's "
            "effect is how far the embedding moves, or how the two photos' distance changes.",
        ),
    },
    "score and compare": {
        "study": Help(
            "Train and score a file's rows and seeds, into tables.",
            [
                "prn study experiments/paper.toml --out paper --data vggface2 --test lfw=lfw",
                "prn study my_study.toml --out results --plan",
            ],
            "The same command carries on wherever it stopped, and writes the tables again if "
            "nothing is left to do. Several processes on one folder share out the work, and each "
            "ends when all of it is done. If a row fails, the others' tables are still written.\n"
            "A row's own settings win over --set, and that over the file's [set]. A row that has "
            "changed since its run began is refused. A changed test is scored again.\n"
            "docs/studies.md explains the file.",
        ),
        "evaluate": Help(
            "Score a model or embeddings on a benchmark or your photos.",
            [
                "prn evaluate folder other_people --model runs/C --out scores/C",
                "prn evaluate lfw lfw --embeddings theirs.npz",
                "prn evaluate search probes --gallery known_people --model runs/C",
            ],
            "A killed evaluation keeps its embeddings in your cache folder, and the same command "
            "carries on from them. They are removed at the end.\n"
            "Lists are UTF-8, separated by commas, semicolons, tabs or spaces. A BOM, a header, a "
            "title line, blank lines and any line ends are accepted. A header's names decide the "
            "columns. A number may have a decimal comma, unless that could mark thousands.\n"
            "A missing or unreadable photo, an unknown template, or a missing, repeated, zero or "
            "NaN embedding is an error, which names the first and counts the rest. A .bin or .npz "
            "file that holds anything but plain data is refused without running it.\n"
            "A path in an embeddings file may have more folders in front, another Unicode form, or "
            "another ending if only one photo has its stem. No two faces share a row.",
        ),
        "compare": Help(
            "Compare evaluations, with 95% intervals.",
            [
                "prn compare scores/A scores/C",
                "prn compare A=runs/A0,runs/A1 C=runs/C0,runs/C1 --out table.tex",
            ],
            "A run stands for its evaluation on the data that all were scored on. If there are "
            "several, give the folders in RUN/evaluations.",
        ),
        "report": Help(
            "Show runs' training curves and scores on one HTML page.",
            ["prn report runs/A runs/B runs/C --out report.html"],
            "The page also has the settings that differ, and PRN against PRN+ in validation. For "
            "each set that a run was scored on, it has the figures, their intervals (up to 20 "
            "million pairs), the EER by pose, and the curves. Runs stand side by side only on the "
            "same data.",
        ),
        "plot": Help(
            "Plot the margin's gradient scale.",
            ["prn plot gradient-scale --run runs/orientation --out gradient.pdf"],
            "--run adds about 500 training faces, as they stood at the end of the run's last stage "
            "with a margin. They faced many rival classes and the plot has one, so try other "
            "values of --rival-cosine.",
        ),
    },
}
COMMANDS = {name: text for group in GROUPS.values() for name, text in group.items()}


def overview() -> str:
    """The commands by job, for `prn --help`."""
    lines = []
    for job, commands in GROUPS.items():
        lines.append(f"{job}:")
        lines += [f"  {name:<11}{text.summary}" for name, text in commands.items()]
        lines.append("")
    return "\n".join([*lines, "prn COMMAND --help has each command's options and an example."])
