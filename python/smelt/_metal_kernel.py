"""Kernels that are given as a body alone, as `mlx.core.fast.metal_kernel` takes them."""

import math
import numbers
import re
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from . import _core
from ._arrays import METAL_TYPES, as_shape, contiguous_view, dtype_name, full_like_inputs, is_bool
from ._library import MathMode, compile

_VECTOR_POSITIONS = """dispatch_threads_per_threadgroup grid_origin grid_size thread_position_in_grid
    thread_position_in_threadgroup threadgroup_position_in_grid threadgroups_per_grid threads_per_grid
    threads_per_threadgroup"""
_SCALAR_POSITIONS = """dispatch_quadgroups_per_threadgroup dispatch_simdgroups_per_threadgroup
    quadgroup_index_in_threadgroup quadgroups_per_threadgroup simdgroup_index_in_threadgroup simdgroups_per_threadgroup
    thread_execution_width thread_index_in_quadgroup thread_index_in_simdgroup thread_index_in_threadgroup
    threads_per_simdgroup"""
_POSITIONS = dict.fromkeys(_VECTOR_POSITIONS.split(), "uint3") | dict.fromkeys(_SCALAR_POSITIONS.split(), "uint")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# Bodies written for MLX find smaller inputs in the constant address space.
_FEWEST_DEVICE_ELEMENTS = 8


class _Parameter(NamedTuple):
    declaration: str
    argument: object


class _TemplateParameter(NamedTuple):
    declaration: str
    argument: str


def _identifier(name: object, what: str) -> str:
    if not isinstance(name, str) or not _IDENTIFIER.fullmatch(name):
        raise ValueError(f"{what} is {name!r}, which is not an identifier")
    return name


def _template_parameter(name: str, value: object) -> _TemplateParameter:
    _identifier(name, "a template parameter's name")
    if is_bool(value):
        return _TemplateParameter(f"bool {name}", str(value).lower())
    if isinstance(value, numbers.Integral):
        return _TemplateParameter(f"int {name}", str(int(value)))
    return _TemplateParameter(f"typename {name}", METAL_TYPES[dtype_name(value)])


def _check_count(what: str, given: Sequence[object], names: Sequence[str]) -> None:
    if len(given) != len(names):
        raise ValueError(f"{what} has {len(given)} items, but the kernel has {len(names)}: {', '.join(names)}")


class MetalKernel:
    """A kernel body, compiled for each combination of types and template arguments that it is called with."""

    def __init__(
        self,
        name: str,
        input_names: Sequence[str],
        output_names: Sequence[str],
        source: str,
        header: str = "",
        ensure_row_contiguous: bool = True,
        atomic_outputs: bool = False,
        compile_options: Mapping[str, str] | None = None,
    ) -> None:
        if isinstance(input_names, str) or isinstance(output_names, str):
            raise TypeError("input_names and output_names must be lists of names")
        if not output_names:
            raise ValueError("output_names is empty, but a kernel needs an output")
        settings = dict(compile_options or {})
        self._math_mode = cast(MathMode, settings.pop("math_mode", "safe"))
        if settings:
            raise ValueError(f"compile_options has {', '.join(map(repr, settings))}, but only 'math_mode' is known")
        # The prefix keeps a kernel that is named `exp` or `copy` apart from the function.
        self._name = _identifier(f"custom_kernel_{name}", "the kernel's name")
        self._input_names = [_identifier(name, "an input's name") for name in input_names]
        self._output_names = [_identifier(name, "an output's name") for name in output_names]
        self._source = source
        self._header = header
        self._ensure_row_contiguous = ensure_row_contiguous
        self._atomic_outputs = atomic_outputs
        self._words = set(_IDENTIFIER.findall(source))
        self._compiled: dict[object, _core.Kernel] = {}

    def __call__(
        self,
        *,
        inputs: Sequence[object],
        output_shapes: Sequence[Sequence[int]],
        output_dtypes: Sequence[object],
        grid: Sequence[int],
        threadgroup: Sequence[int],
        template: Sequence[tuple[str, object]] | None = None,
        init_value: float | None = None,
        verbose: bool = False,
        stream: object = None,
    ) -> list[Any]:
        """Runs the kernel, and returns its outputs, which start as `init_value` or as zeros. `stream` is ignored."""
        _check_count("inputs", inputs, self._input_names)
        _check_count("output_shapes", output_shapes, self._output_names)
        _check_count("output_dtypes", output_dtypes, self._output_names)
        parameters = [
            parameter
            for name, value in zip(self._input_names, inputs, strict=True)
            for parameter in self._input_parameters(name, value)
        ]
        outputs = []
        for name, shape, dtype in zip(self._output_names, output_shapes, map(dtype_name, output_dtypes), strict=True):
            outputs.append(full_like_inputs(inputs, as_shape(shape), dtype, init_value or 0))
            element = f"atomic<{METAL_TYPES[dtype]}>" if self._atomic_outputs else METAL_TYPES[dtype]
            parameters.append(_Parameter(f"device {element}* {name}", outputs[-1]))

        declarations = tuple(parameter.declaration for parameter in parameters)
        template_parameters = tuple(_template_parameter(*item) for item in template or ())
        if verbose:
            print(self._program(declarations, template_parameters))
        kernel = self._compiled.get((declarations, template_parameters))
        if kernel is None:
            library = compile(
                self._program(declarations, template_parameters),
                include_dirs=[Path(__file__).parent],
                math_mode=self._math_mode,
            )
            kernel = self._compiled[declarations, template_parameters] = library[self._name]
        # MLX never makes a threadgroup larger than the grid, and bodies can see that.
        group = [min(size, max(limit, 1)) for size, limit in zip(threadgroup, [*grid, 1, 1], strict=False)]
        kernel(*(parameter.argument for parameter in parameters), grid=grid, group=group)
        return outputs

    def _input_parameters(self, name: str, value: object) -> list[_Parameter]:
        for kind, element in (bool, "bool"), (int, "int32_t"), (float, "float"):
            if isinstance(value, kind):
                return [_Parameter(f"const constant {element}& {name}", value)]
        view = contiguous_view(value, f"input {name!r}", keep_strides=not self._ensure_row_contiguous)
        element, shape = METAL_TYPES[view.dtype], view.shape
        space = "constant" if math.prod(shape) < _FEWEST_DEVICE_ELEMENTS else "device"
        parameters = [_Parameter(f"const {space} {element}{'*' if shape else '&'} {name}", view)]
        if f"{name}_shape" in self._words:
            parameters.append(_Parameter(f"const constant int* {name}_shape", shape))
        if f"{name}_strides" in self._words:
            strides = struct.pack(f"{len(shape)}q", *view.strides)
            parameters.append(_Parameter(f"const constant int64_t* {name}_strides", strides))
        if f"{name}_ndim" in self._words:
            parameters.append(_Parameter(f"const constant int& {name}_ndim", len(shape)))
        return parameters

    def _program(self, declarations: Sequence[str], template: Sequence[_TemplateParameter]) -> str:
        positions = [f"{kind} {name} [[{name}]]" for name, kind in _POSITIONS.items() if name in self._words]
        # Messages then count lines from the start of `header` and of `source`.
        lines = ["#include <mlx_names.metal>", '#line 1 "header"', self._header, "", '#line 1 "signature"']
        if template:
            lines.append(f"template <{', '.join(parameter.declaration for parameter in template)}>")
        lines.append(f"kernel void {self._name}(\n    " + ",\n    ".join([*declarations, *positions]) + ") {")
        lines += ['#line 1 "source"', self._source, "", "}"]
        if template:
            instance = f"{self._name}<{', '.join(parameter.argument for parameter in template)}>"
            lines.append(f'template [[host_name("{self._name}")]] kernel decltype({instance}) {instance};')
        return "\n".join(lines) + "\n"


metal_kernel = MetalKernel
