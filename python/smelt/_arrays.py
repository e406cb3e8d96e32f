"""Making arrays: Smelt's own, and results in the library that the inputs came from."""

import contextlib
import operator
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

from . import _core

if TYPE_CHECKING:
    from numpy.typing import NDArray

METAL_TYPES = {
    "bool": "bool",
    "int8": "int8_t",
    "uint8": "uint8_t",
    "int16": "int16_t",
    "uint16": "uint16_t",
    "int32": "int32_t",
    "uint32": "uint32_t",
    "int64": "int64_t",
    "uint64": "uint64_t",
    "float16": "half",
    "bfloat16": "bfloat",
    "float32": "float",
}


def dtype_name(dtype: Any) -> str:
    """NumPy's name for a type of PyTorch's or MLX's, or for anything that `numpy.dtype` takes."""
    import numpy

    name = str(dtype).rpartition(".")[2]
    if name not in METAL_TYPES and dtype is not None:
        with contextlib.suppress(TypeError, ValueError):
            name = str(numpy.dtype(dtype))
    if name not in METAL_TYPES:
        raise TypeError(f"Metal has no type for {dtype!r}: use one of {', '.join(METAL_TYPES)}")
    return name


def is_bool(value: object) -> bool:
    """Whether it is Python's bool or NumPy's, which is no subclass of it."""
    return isinstance(value, bool) or _is_from("numpy", "bool_", value)


def as_shape(shape: SupportsIndex | Iterable[SupportsIndex]) -> tuple[int, ...]:
    extents = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    if not all(0 <= extent < 2**63 for extent in extents):
        raise ValueError(f"the shape is {extents}, but each size must be from 0 to 2**63 - 1")
    return extents


def _numpy_dtype(name: str) -> Any:
    if name != "bfloat16":
        return name
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError("NumPy has no bfloat16 until the ml_dtypes package is installed") from None
    return ml_dtypes.bfloat16


def _is_from(module: str, class_name: str, value: object) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], class_name))


def contiguous_view(data: Any, what: str, keep_strides: bool = False) -> _core.View:
    """A view of the array, or of a row-major copy in the same place. `keep_strides` allows any that are positive."""
    import numpy

    is_tensor = _is_from("torch", "Tensor", data)
    if is_tensor:
        data = data.resolve_neg()  # DLPack would drop the sign that PyTorch has put off applying
    try:
        view = _core.View(data)
    except TypeError as error:
        raise TypeError(f"{what}: {error}") from None
    if view.contiguous or (keep_strides and view.strides):
        return view
    if is_tensor:
        return _core.View(data.contiguous())
    return _core.View(data.copy(order="C") if _is_from("cupy", "ndarray", data) else numpy.array(data, order="C"))


def full_like_inputs(inputs: Iterable[Any], shape: Sequence[int], dtype: str, value: float = 0) -> Any:
    """An array of the same library and device as the first input that is not NumPy's, or else NumPy's."""
    import numpy

    example: Any = None
    for candidate in inputs:
        if _is_from("torch", "Tensor", candidate):
            torch = sys.modules["torch"]
            return torch.full(shape, value, dtype=getattr(torch, dtype), device=candidate.device)
        if _is_from("cupy", "ndarray", candidate):
            with candidate.device:
                return sys.modules["cupy"].full(shape, value, _numpy_dtype(dtype))
        if isinstance(candidate, _core.Array):
            example = candidate
            break
    if example is not None and value == 0:
        return _core.zeros(shape, dtype, example.device)
    on_host = numpy.zeros(shape, _numpy_dtype(dtype)) if value == 0 else numpy.full(shape, value, _numpy_dtype(dtype))
    return on_host if example is None else array(on_host, device=example.device)


def zeros(
    shape: SupportsIndex | Iterable[SupportsIndex], dtype: object = "float32", *, device: str | None = None
) -> _core.Array:
    """An array of zeros on a device."""
    return _core.zeros(as_shape(shape), dtype_name(dtype), device or "")


def array(data: object, *, device: str | None = None) -> _core.Array:
    """A copy of any library's array on a device."""
    view = contiguous_view(data, "smelt.array")
    result = _core.zeros(view.shape, view.dtype, device or "")
    _core.copy(result, view)
    return result


def to_numpy(data: _core.Array) -> "NDArray[Any]":
    import numpy

    result = numpy.empty(data.shape, _numpy_dtype(data.dtype))
    _core.copy(result, data)
    return result
