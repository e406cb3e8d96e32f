"""What Smelt raises, besides TypeError and ValueError for a bad argument and MemoryError."""


class Error(RuntimeError):
    """The base of Smelt's exceptions. Its text is the whole report."""


class CompileError(Error):
    """The source does not compile, or uses what Smelt does not support."""


class KernelFault(Error):
    """A check or an assertion failed while a kernel ran."""


class KernelTimeout(Error):
    """A kernel ran for longer than the timeout, and was stopped."""


class DeviceError(Error):
    """The device is absent, or has failed."""


class KernelWarning(UserWarning):
    """A warning of the compiler's, or a stray read whose value was discarded."""


for _class in Error, CompileError, KernelFault, KernelTimeout, DeviceError, KernelWarning:
    _class.__module__ = "smelt"  # as tracebacks should spell them
