import pytest

USER_TESTS = """
import numpy as np, smelt

library = smelt.compile('''kernel void shift(device int* y, const device int* x, uint i [[thread_position_in_grid]]) {
  y[i] = x[i + 1];
}''')

def test_clean():
    library.shift(np.zeros(4, np.int32), np.zeros(5, np.int32))

def test_races():
    x = np.zeros(99, np.int32)
    library.shift(x, x, grid=98, group=32)

def test_reads_what_was_never_set():
    smelt.compile("kernel void k(device int* y) { threadgroup int t[2]; *y = t[*y]; }").k(np.zeros(1, np.int32))
"""


@pytest.fixture
def run_pytest(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("SMELT_DEVICE", raising=False)
    pytester.makepyfile(USER_TESTS)
    return lambda *options: pytester.runpytest_subprocess("-p", "smelt.pytest_plugin", *options)


def test_the_sanitizer_fails_tests_that_otherwise_pass(run_pytest):
    run_pytest().assert_outcomes(passed=3)
    result = run_pytest("--smelt-check")
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(
        ["smelt *: device cpu, check all", "E *KernelFault: *race*", "E *KernelFault: *uninitialised*"]
    )


def test_an_absent_device_stops_the_run(run_pytest):
    result = run_pytest("--smelt-device", "cuda:99")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*no device 'cuda:99'*"])
