"""Time and memory of `prn import` on a ResNet-100 of glintr100's shape, with random weights.

    python experiments/import_large.py

It writes the 261 MB file to a temporary folder first. Use an idle Linux machine.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import failures
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from speed.timing import PRN, run_watched

BLOCKS = {64: 3, 128: 13, 256: 30, 512: 3}  # by their channels


class ResNet100:
    """InsightFace's, as PyTorch exports it: normalisation after a convolution is folded into it."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.rng = np.random.default_rng(0)

        channels = 64
        x = self.prelu(self.conv("data", 3, channels), channels)
        for width, count in BLOCKS.items():
            for block in range(count):
                x = self.block(x, channels, width, stride=2 if block == 0 else 1)
                channels = width
        x = self.node("Flatten", [self.norm(x, channels)])
        x = self.node("Gemm", [x, self.kernel(512, 512 * 7 * 7), self.full(512, 0)], transB=1)
        self.output = self.norm(x, 512)

    def block(self, x: str, inputs: int, outputs: int, stride: int) -> str:
        y = self.prelu(self.conv(self.norm(x, inputs), inputs, outputs), outputs)
        y = self.conv(y, outputs, outputs, stride=stride)
        shortcut = x if stride == 1 else self.conv(x, inputs, outputs, 1, stride)
        return self.node("Add", [y, shortcut])

    def conv(self, x: str, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> str:
        weights = [self.kernel(outputs, inputs, size, size), self.full(outputs, 0.01)]
        return self.node("Conv", [x, *weights], strides=[stride] * 2, pads=[size // 2] * 4)

    def norm(self, x: str, channels: int) -> str:
        weights = [self.full(channels, value) for value in (0.5, 0, 0, 1)]
        return self.node("BatchNormalization", [x, *weights])

    def prelu(self, x: str, channels: int) -> str:
        return self.node("PRelu", [x, self.full((channels, 1, 1), 0.25)])

    def node(self, operator: str, inputs: list[str], **attributes: Any) -> str:
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def kernel(self, *shape: int) -> str:
        return self.weight(self.rng.standard_normal(shape, np.float32) / np.prod(shape[1:]) ** 0.5)

    def full(self, shape: Any, value: float) -> str:
        return self.weight(np.full(shape, value))

    def weight(self, values: np.ndarray) -> str:
        name = f"weight_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def save(self, file: Path) -> None:
        image = helper.make_tensor_value_info("data", TensorProto.FLOAT, ["N", 3, 112, 112])
        output = helper.make_tensor_value_info(self.output, TensorProto.FLOAT, ["N", 512])
        graph = helper.make_graph(self.nodes, "r100", [image], [output], self.weights)
        opsets = [helper.make_opsetid("", 11)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=6), file)


def main() -> None:
    argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    ).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "r100.onnx")
        ResNet100().save(file)
        command = [*PRN, "import", file, Path(folder, "run"), "--input", "insightface"]
        seconds, megabytes, report = run_watched(command)
        size = file.stat().st_size / 1e6
    print(report.splitlines()[-1])
    print(f"{seconds:.0f} s and {megabytes / 1000:.1f} GB, for a file of {size:.0f} MB")


if __name__ == "__main__":
    failures.run(main)
