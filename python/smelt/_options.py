"""The settings and devices, which the whole process shares."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Literal, TypeVar, cast

from . import _core

Check = Literal["off", "bounds", "all"]
CompileMode = Literal["lazy", "eager", "exact"]
_Member = TypeVar("_Member")


@dataclass(frozen=True)
class Options:
    """The settings in force. They start from the SMELT_* variables, and an empty text means that one is not set."""

    device: str
    check: Check
    timeout: float
    trace: str
    cache_dir: str
    check_nan: bool
    suppressions: str
    findings: str
    compile: CompileMode = "lazy"


def member(members: Mapping[str, _Member], name: str, what: str) -> _Member:
    if name not in members:
        raise ValueError(f"{what} is {name!r}, but must be one of: {', '.join(members)}")
    return members[name]


def options() -> Options:
    """The settings in force."""
    now = _core.options()
    return Options(
        now.device,
        cast(Check, now.check.name),
        now.timeout,
        now.trace,
        now.cache_dir,
        now.check_nan,
        now.suppressions,
        now.findings,
        cast(CompileMode, _core.compile_mode().name),
    )


def configure(
    *,
    device: str | None = None,
    check: Check | None = None,
    timeout: float | None = None,
    trace: str | os.PathLike[str] | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    check_nan: bool | None = None,
    suppressions: str | os.PathLike[str] | None = None,
    findings: str | os.PathLike[str] | None = None,
    compile: CompileMode | None = None,
) -> AbstractContextManager[object]:
    """Changes the settings that are given. In a `with` statement, the change lasts until the end of the block."""
    before, after = _core.options(), _core.options()
    if device is not None:
        after.device = device
    if check is not None:
        after.check = member(_core.Check.__members__, check, "check")
    if timeout is not None:
        after.timeout = timeout
    if check_nan is not None:
        after.check_nan = check_nan
    for name, path in dict(trace=trace, cache_dir=cache_dir, suppressions=suppressions, findings=findings).items():
        if path is not None:
            setattr(after, name, os.fspath(path))
    mode = _core.compile_mode()
    wanted = mode if compile is None else member(_core.CompileMode.__members__, compile, "compile")
    _core.set_options(after)
    _core.set_compile_mode(wanted)

    def restore() -> None:
        if before.trace != _core.options().trace:
            before.trace = ""  # returning to an earlier trace would overwrite it
        _core.set_options(before)

    undo = ExitStack()
    undo.callback(restore)
    if compile is not None:
        undo.callback(_core.set_compile_mode, mode)
    return undo


def devices() -> dict[str, str]:
    """The model of each device, by its name, such as 'cuda:0' or 'cpu'."""
    return dict(_core.devices())


def default_device() -> str:
    """The device that a call runs on when neither its library nor its arrays choose one."""
    return _core.default_device()
