"""The pytest plug-in. Installing the package registers it, and it does nothing until one of its options is given."""

from contextlib import ExitStack

import pytest

import smelt


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("smelt")
    group.addoption("--smelt-check", action="store_true", help="run Metal kernels under Smelt's sanitizer")
    group.addoption("--smelt-device", metavar="DEVICE", help="run Metal kernels on cpu, cuda or cuda:N")


def pytest_configure(config: pytest.Config) -> None:
    check, device = config.getoption("smelt_check"), config.getoption("smelt_device")
    if not check and not device:
        return
    changes = ExitStack()
    config.add_cleanup(changes.close)
    # Programs that the tests start are checked too.
    environment = changes.enter_context(pytest.MonkeyPatch.context())
    if check:
        environment.setenv("SMELT_CHECK", "all")
    if device:
        environment.setenv("SMELT_DEVICE", device)
    try:
        changes.enter_context(smelt.configure(check="all" if check else None, device=device))
        smelt.default_device()
    except (ValueError, smelt.DeviceError) as error:
        raise pytest.UsageError(str(error)) from None


def pytest_report_header(config: pytest.Config) -> str | None:
    if not config.getoption("smelt_check") and not config.getoption("smelt_device"):
        return None
    return f"smelt {smelt.__version__}: device {smelt.default_device()}, check {smelt.options().check}"
