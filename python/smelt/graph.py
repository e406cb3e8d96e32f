"""Runs whole models: load or build a Graph, compile it to a Model, and call that."""

import numbers
import operator
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _core
from ._arrays import contiguous_view, dtype_name, full_like_inputs
from ._core import Value, operators

__all__ = ["Graph", "Model", "OperationTime", "Value", "load_onnx", "operators"]


class OperationTime(NamedTuple):
    """One kernel's time by the device's clock."""

    operators: str  # those fused into it, such as "Conv+Add+Relu"
    node: str
    shape: tuple[int, ...]
    seconds: float


class Model:
    """A graph as it was when it was compiled, on one device. Calls from several threads take turns."""

    def __init__(self, compiled: _core.Model) -> None:
        self._compiled = compiled
        self._lock = threading.Lock()
        self.device: str = compiled.device
        self.inputs: dict[str, Value] = {value.name: value for value in compiled.inputs}
        self.outputs: dict[str, Value] = {value.name: value for value in compiled.outputs}

    def __call__(self, inputs: Mapping[str, object] | None = None, /, **named: object) -> dict[str, Any]:
        """Takes each input by name, and returns each output by name, as arrays of the inputs' library."""
        outputs, _ = self._run({**(inputs or {}), **named}, profile=False)
        return outputs

    def profile(self, inputs: Mapping[str, object] | None = None, /, **named: object) -> list[OperationTime]:
        """Runs the model with each kernel timed on its own."""
        _, times = self._run({**(inputs or {}), **named}, profile=True)
        return times

    def _run(self, inputs: Mapping[str, object], profile: bool) -> tuple[dict[str, Any], list[OperationTime]]:
        views = {name: contiguous_view(data, f"input {name!r}") for name, data in inputs.items()}
        outputs = []

        def make_output(shape: list[int], dtype: str) -> object:
            outputs.append(full_like_inputs(inputs.values(), shape, dtype))
            return outputs[-1]

        with self._lock:
            rows = self._compiled.run(views, make_output, profile)
        times = [OperationTime(fused, node, tuple(shape), seconds) for fused, node, shape, seconds in rows]
        return dict(zip(self.outputs, outputs, strict=True)), times


def _attribute(value: object) -> Any:
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, str):
        return value
    if isinstance(value, Iterable):
        return [_attribute(item) for item in value]
    return _core.GraphType[dtype_name(value)]


class Graph:
    """Operators, their inputs and their attributes are ONNX's."""

    def __init__(self) -> None:
        self._graph = _core.Graph()

    def placeholder(self, name: str, dtype: object, shape: Sequence[int | str]) -> Value:
        """An input. A dimension that is a name is dynamic, and those with one name must be of one size."""
        extents = [extent if isinstance(extent, str) else operator.index(extent) for extent in shape]
        return self._graph.placeholder(name, _core.GraphType[dtype_name(dtype)], extents)

    def constant(self, data: object, name: str = "") -> Value:
        """Copies an array."""
        return self._graph.constant(contiguous_view(data, "the constant"), name)

    def apply(self, op: str, /, *inputs: Value | None, name: str = "", **attributes: object) -> Value:
        """Adds a node with one output. None stands for an optional input that is left out."""
        return self.apply_many(op, 1, *inputs, name=name, **attributes)[0]

    def apply_many(
        self, op: str, count: int, /, *inputs: Value | None, name: str = "", **attributes: object
    ) -> list[Value]:
        """Adds a node with `count` outputs."""
        return self._graph.apply(op, inputs, count, {key: _attribute(item) for key, item in attributes.items()}, name)

    def output(self, name: str, value: Value) -> None:
        """Makes `value` the next result."""
        self._graph.output(name, value)

    def compile(self, device: str | None = None) -> Model:
        """The plan for a set of input shapes is made on the first call that has them."""
        return Model(_core.Model(self._graph, device or ""))


def load_onnx(path: str | os.PathLike[str]) -> Graph:
    """Reads an ONNX model. Large weights stay in their files until they are needed."""
    graph = Graph()
    graph._graph = _core.import_onnx(os.fsencode(path))
    return graph
