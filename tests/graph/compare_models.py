"""Checks `smelt infer` against ONNX Runtime on whole models, and times it beside a peer.

The models are exported from PyTorch with random weights. The peer is ONNX Runtime on a CPU, and PyTorch on a GPU.
Needs torch, torchvision, transformers, onnx, onnxscript and onnxruntime.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import torch
from numpy.typing import NDArray

TOKENS = 128
TOLERANCES = {"float32": 1e-3, "float16": 2e-2}

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Case:
    """Written as MODEL[:BATCH[:TYPE]]."""

    model: str
    batch: int = 1
    type: str = "float32"

    @staticmethod
    def parse(text: str) -> "Case":
        model, *rest = text.split(":")
        return Case(model, int(rest[0]), *rest[1:]) if rest else Case(model)


class FirstOutput(torch.nn.Module):
    def __init__(self, inner: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.inner = inner
        self.names = names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.inner(**dict(zip(self.names, inputs, strict=True)), use_cache=False)[0]


def build(case: Case) -> torch.nn.Module:
    torch.manual_seed(0)
    names = list(random_inputs(case))
    if case.model == "minilm":
        from transformers import BertConfig, BertModel

        config = BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
        module = FirstOutput(BertModel(config, add_pooling_layer=False), names)
    elif case.model == "gpt2":
        from transformers import GPT2Config, GPT2LMHeadModel

        module = FirstOutput(GPT2LMHeadModel(GPT2Config()), names)
    else:
        from torchvision.models import get_model  # type: ignore[import-untyped]

        module = get_model(case.model)
        with torch.no_grad():  # gives the batch norms statistics
            for _ in range(2):
                module(torch.randn(2, 3, 64, 64))
    return module.eval().to(getattr(torch, case.type))


def random_inputs(case: Case) -> Arrays:
    generator = np.random.default_rng(0)
    if case.model not in ("minilm", "gpt2"):
        return {"image": generator.standard_normal((case.batch, 3, 224, 224)).astype(case.type)}
    ids = generator.integers(0, 30000, (case.batch, TOKENS))
    if case.model == "gpt2":
        return {"input_ids": ids}
    mask = np.tile(np.arange(TOKENS) < TOKENS - 9, (case.batch, 1)).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}


def export(case: Case, folder: Path) -> Path:
    """One file for every batch size. A file that is already there is used as it is."""
    path = folder / f"{case.model}-{case.type}.onnx"
    if not path.exists():
        inputs = random_inputs(Case(case.model, 2, case.type))
        tensors = tuple(torch.from_numpy(array) for array in inputs.values())
        shapes = torch.export.ShapesCollection()
        for tensor in tensors:
            shapes[tensor] = {0: torch.export.Dim.DYNAMIC}
        module = build(case)
        dynamic = shapes.dynamic_shapes(module, tensors)
        torch.onnx.export(module, tensors, path, input_names=list(inputs), dynamic_shapes=dynamic, verbose=False)
    return path


def median_seconds(work: Callable[[], object], samples: int) -> float:
    times = []
    for _ in range(samples + 3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[3:])


def time_pytorch(case: Case, inputs: Arrays, samples: int, *, replays: bool) -> float:
    """With the tensors on the GPU, and floats kept at full precision."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    module = build(case).cuda()
    tensors = [torch.from_numpy(array).cuda() for array in inputs.values()]

    graph = torch.cuda.CUDAGraph()

    def forward() -> None:
        graph.replay() if replays else module(*tensors)
        torch.cuda.synchronize()

    with torch.inference_mode():
        if replays:
            median_seconds(lambda: module(*tensors), 1)  # libraries choose their kernels
            with torch.cuda.graph(graph):
                module(*tensors)
        return median_seconds(forward, samples)


def run_smelt(options: argparse.Namespace, model: Path, inputs: Arrays, output: str) -> tuple[NDArray[Any], Any]:
    with tempfile.TemporaryDirectory() as folder:
        command = [options.smelt, "infer", str(model), "--json", "--device", options.device]
        for name, array in inputs.items():
            np.save(f"{folder}/{name}.npy", array)
            command += ["--input", f"{name}={folder}/{name}.npy"]
        command += ["--save", f"{output}={folder}/result.npy"]
        if options.samples:
            command += ["--bench", "--samples", str(options.samples)]
        report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        return np.load(f"{folder}/result.npy"), report


def compare(case: Case, options: argparse.Namespace) -> bool:
    model = export(case, options.folder)
    inputs = random_inputs(case)
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    settings.intra_op_num_threads = len(os.sched_getaffinity(0))  # as many as Smelt uses
    session = onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    actual, report = run_smelt(options, model, inputs, session.get_outputs()[0].name)
    expected = session.run(None, inputs)[0].astype(np.float64)
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    agrees = bool(actual.shape == expected.shape and error <= TOLERANCES[case.type])

    line = f"{case.model} {case.type}, batch {case.batch}: error {error:.1e}{'' if agrees else ' FAILED'}"
    line += f", {report['kernels']} kernels, workspace {report['workspace_bytes'] / report['live_bytes']:.2f}x live"
    if options.samples and agrees:
        own = report["seconds"]["device_tensors"]["median"]
        if options.device == "cpu":
            name, peer = "ONNX Runtime", median_seconds(lambda: session.run(None, inputs), options.samples)
        else:
            name, peer = "PyTorch", time_pytorch(case, inputs, options.samples, replays=options.replay)
        line += f"; {own * 1e3:.3f} ms, {name} {peer * 1e3:.3f} ms, ratio {own / peer:.2f}"
        line += f"; from host memory {report['seconds']['host_tensors']['median'] * 1e3:.3f} ms"
    print(line, flush=True)
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        type=Case.parse,
        default=[Case("minilm"), Case("resnet18"), Case("gpt2")],
        help="MODEL[:BATCH[:TYPE]], where MODEL is minilm, gpt2 or one of torchvision's, and TYPE float32 or float16",
    )
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--smelt", default="build/bin/smelt", help="the command")
    parser.add_argument("--folder", type=Path, default=Path("build/models"), help="keeps the exported models")
    parser.add_argument("--samples", type=int, default=21, help="timed runs; 0 only checks")
    parser.add_argument("--replay", action="store_true", help="replays PyTorch as a CUDA graph")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    failures = [case for case in options.cases if not compare(case, options)]
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
