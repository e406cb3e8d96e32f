"""Importing this module makes Smelt tinygrad's METAL device. It is written for tinygrad 0.14.

tinygrad's own Metal renderer writes the kernels, SIMD-group matrices included.
"""

import sys
from typing import Any

try:
    from tinygrad.device import BufferSpec, Compiled, Compiler, LRUAllocator, Program, TinyELF
    from tinygrad.renderer import cstyle
except ImportError as error:
    raise ImportError("smelt.tinygrad needs tinygrad 0.14: pip install 'tinygrad==0.14.*'") from error

from . import _core
from ._library import compile


class MetalCompiler(Compiler):
    """Keeps the source as it is: Smelt compiles a kernel for its launch, and has a cache of its own."""


class MetalRenderer(cstyle.MetalRenderer):
    """Changes nothing, but makes tinygrad's worker processes import this module when they unpickle it."""


class MetalProgram(Program["MetalDevice"]):
    def __init__(self, dev: "MetalDevice", obj: TinyELF) -> None:
        self._queue = dev.queue
        # Nobody can act on warnings about the style of generated code.
        source = '#pragma clang diagnostic ignored "-Weverything"\n#line 1\n' + obj.lib.decode()
        # On a Mac, tinygrad turns fast math off.
        self._kernel = compile(source, math_mode="safe", precise_functions=True)[obj.name]

    def __call__(
        self,
        *bufs: _core.Array,
        global_size: tuple[int, int, int] = (1, 1, 1),
        local_size: tuple[int, int, int] = (1, 1, 1),
        vals: tuple[int, ...] = (),
        wait: bool = False,
        **ignored: Any,
    ) -> float | None:
        grid = [groups * size for groups, size in zip(global_size, local_size, strict=True)]
        if wait and _core.compile_mode() == _core.CompileMode.lazy:  # tinygrad waits only to time a kernel
            _core.set_compile_mode(_core.CompileMode.eager)
        self._queue.launch(self._kernel, grid, local_size, *bufs, *vals)
        return self._queue.finish() if wait else None


class MetalAllocator(LRUAllocator["MetalDevice"]):
    def _alloc(self, size: int, options: BufferSpec) -> _core.Array:
        if options.external_ptr is not None:
            raise NotImplementedError("Smelt's tinygrad device cannot use an external pointer")
        return _core.part(_core.zeros([size], "uint8", self.dev.queue.device), 0, size)

    def _offset(self, buf: _core.Array, size: int, offset: int) -> _core.Array:
        return _core.part(buf, offset, size)

    def _copyin(self, dest: _core.Array, src: memoryview) -> None:
        self.dev.synchronize()
        _core.copy(dest, src.cast("B"))

    def _copyout(self, dest: memoryview, src: _core.Array) -> None:
        self.dev.synchronize()
        _core.copy(dest.cast("B"), src)


class MetalDevice(Compiled):
    def __init__(self, device: str) -> None:
        self.queue = _core.Queue("")
        super().__init__(device, MetalAllocator(self), [MetalRenderer], MetalProgram, arch="Apple7")

    def synchronize(self) -> None:
        self.queue.finish()

    def finalize(self) -> None:
        self.synchronize()


# tinygrad finds a device by importing the module of its name.
sys.modules["tinygrad.runtime.ops_metal"] = sys.modules[__name__]
