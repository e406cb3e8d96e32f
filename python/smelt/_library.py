"""Compiled Metal source."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from . import _core
from ._arrays import is_bool
from ._errors import KernelWarning
from ._options import member

MathMode = Literal["safe", "relaxed", "fast"]

_MOST_SOURCE_BYTES = 64 << 20
_MOST_NAMES_SHOWN = 32


class Library:
    """The kernels of one source, as `library.name` or `library["name"]`. Iterating gives their names."""

    def __init__(self, compiled: _core.Library, device: str) -> None:
        self.__compiled = compiled
        self.__device = device
        self.__kernels: dict[str, _core.Kernel | None] = dict.fromkeys(compiled.names)

    def __getitem__(self, name: str) -> _core.Kernel:
        if name not in self.__kernels:
            raise KeyError(self.__missing(name))
        kernel = self.__kernels[name]
        if kernel is None:
            kernel = self.__kernels[name] = self.__compiled.kernel(name, self.__device)
        return kernel

    def __getattr__(self, name: str) -> _core.Kernel:
        if name.startswith(("__", "_Library__")):  # asked for by `copy` and the like, perhaps before __init__
            raise AttributeError(name)
        if name not in self.__kernels:
            raise AttributeError(self.__missing(name), name=name, obj=self)
        kernel = self[name]
        setattr(self, name, kernel)  # so that later calls do not come here
        return kernel

    def __iter__(self) -> Iterator[str]:
        return iter(self.__kernels)

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *self}

    def __repr__(self) -> str:
        return f"<smelt.Library of {self.__listing()}>"

    def __listing(self) -> str:
        names = list(self)
        more = f" and {len(names) - _MOST_NAMES_SHOWN} more" if len(names) > _MOST_NAMES_SHOWN else ""
        return ", ".join(names[:_MOST_NAMES_SHOWN]) + more if names else "no kernels"

    def __missing(self, name: str) -> str:
        return f"the library has no kernel {name!r}; it has {self.__listing()}"


def compile(
    source: str | os.PathLike[str],
    *,
    macros: Mapping[str, str | int | float] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    math_mode: MathMode = "fast",
    precise_functions: bool = False,
    language_version: str | None = None,
    device: str | None = None,
) -> Library:
    """Compiles Metal source: the text itself, or the file that a `pathlib.Path` names.

    The defaults are Metal's. With `precise_functions`, `exp` means `precise::exp` and so on. Tensors need a
    `language_version` of "4.0". With `device`, every call of the library's kernels runs there.
    """
    if isinstance(source, str):
        if source.endswith(".metal") and "\n" not in source:
            raise ValueError(f"{source!r} looks like the name of a file: pass pathlib.Path({source!r})")
        text, path = source.encode(), b"program_source"
    else:
        with Path(source).open("rb") as file:
            text, path = file.read(_MOST_SOURCE_BYTES + 1), os.fsencode(source)
    if len(text) > _MOST_SOURCE_BYTES:
        raise ValueError(f"the source is longer than the limit of {_MOST_SOURCE_BYTES} bytes")
    if isinstance(include_dirs, str):
        raise TypeError("include_dirs must be a list of folders, not a str")
    definitions = [f"{name}={int(value) if is_bool(value) else value}" for name, value in (macros or {}).items()]
    mode = member(_core.MathMode.__members__, math_mode, "math_mode")
    folders = [os.fspath(folder) for folder in include_dirs]
    compiled = _core.compile(text, path, folders, definitions, mode, not precise_functions, str(language_version or ""))
    if compiled.warnings:
        warnings.warn(compiled.warnings.rstrip(), KernelWarning, stacklevel=2)
    return Library(compiled, device or "")
