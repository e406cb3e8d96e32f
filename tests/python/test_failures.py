"""Faults, waits, threads and the end of the process."""

import os
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import smelt


def test_a_fault_is_an_exception_with_the_report(library, capfd):
    whole = np.ones(16, np.int32)
    with pytest.raises(smelt.KernelFault) as fault:
        library.twice_int32(whole[:8], grid=9)
    assert "in kernel 'twice_int32': out of bounds: thread (8, 0, 0) writes 4 bytes at offset 32 of 'x'" in str(
        fault.value
    )
    assert whole.tolist() == [2] * 8 + [1] * 8
    assert capfd.readouterr().err == ""
    library.twice_int32(whole)
    assert whole.tolist() == [4] * 8 + [2] * 8


def test_no_page_excuses_a_read_past_an_array():
    kernels = smelt.compile("""
        #define ARGUMENTS device float* y, const device float* x, uint i [[thread_position_in_grid]]
        kernel void masked(ARGUMENTS) { y[i] = x[i] * (i < 7); }
        kernel void staged(ARGUMENTS) {
          threadgroup float tile[8];
          tile[i] = x[i];
          metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
          y[i] = tile[7 - i];
        }""")
    y = np.ones(8, np.float32)
    with pytest.warns(smelt.KernelWarning, match="tolerated"):
        kernels.masked(y, np.full(7, 2, np.float32))
    assert y.tolist() == [2] * 7 + [0]
    with pytest.raises(smelt.KernelFault, match=r"offset 28 of 'x'.*lost sight"):
        kernels.staged(y, np.ones(7, np.float32))


def test_logs_and_assertions(capsys):
    kernel = smelt.compile("""
        #include <metal_stdlib>
        kernel void f(constant int& n) {
          metal::os_log_default.log("n is %d", n);
          assert(n > 0);
        }""").f
    kernel(4, grid=1)
    assert "n is 4" in capsys.readouterr().err
    with pytest.raises(smelt.KernelFault, match=r"assertion failed .*n > 0"):
        kernel(0, grid=1)


def test_a_runaway_kernel_times_out(library):
    with smelt.configure(timeout=0.05), pytest.raises(smelt.KernelTimeout, match="'spin' was stopped"):
        library.spin(np.zeros(2, np.uint32), grid=1)


def test_ctrl_c_stops_the_main_threads_kernel_and_no_other(library):
    with smelt.configure(timeout=0.05), pytest.raises(smelt.KernelTimeout):
        library.spin(np.zeros(2, np.uint32), grid=1)  # compiles, which a GPU cannot do while the other thread spins
    with smelt.configure(timeout=1.5), ThreadPoolExecutor() as pool:
        other = pool.submit(library.spin, np.zeros(2, np.uint32), grid=1)
        # The timer is a Python thread, so it fires only if the wait has released the GIL.
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            library.spin(np.zeros(2, np.uint32), grid=1)
        with pytest.raises(smelt.KernelTimeout, match=r"more than 1\.5 s"):
            other.result()
    x = np.int32([4])
    library.twice_int32(x)
    assert x[0] == 8


def test_threads_call_one_kernel_at_once(library):
    def accumulate(scale):
        y = np.zeros(300, np.float32)
        for _ in range(100):
            library.saxpy(y, np.ones(300, np.float32), scale)
        return set(y)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(accumulate, range(6))) == [{100 * scale} for scale in range(6)]


def test_messages_go_to_the_thread_that_caused_them(monkeypatch):
    kernels = smelt.compile("""
        #include <metal_stdlib>
        using namespace metal;
        kernel void talk(constant int& n) { for (int i = 0; i < n; ++i) os_log_default.log("line %d", i); }
        kernel void idle() {}""")
    kernels.idle(grid=1)
    writers, done = [], threading.Event()
    monkeypatch.setattr("sys.stderr", SimpleNamespace(write=lambda text: writers.append(threading.current_thread())))

    def keep_calling():
        while not done.is_set():
            kernels.idle(grid=1)

    with ThreadPoolExecutor() as pool, warnings.catch_warnings():
        warnings.simplefilter("error")
        others = [pool.submit(keep_calling) for _ in range(2)]
        try:
            for _ in range(20):
                kernels.talk(50, grid=1)
            with pytest.raises(smelt.KernelWarning, match="the rest were dropped"):
                kernels.talk(100_000, grid=1)
        finally:
            done.set()
    assert [other.exception() for other in others] == [None, None]
    assert len(writers) > 1000
    assert set(writers) == {threading.current_thread()}


def test_the_process_exits_while_daemon_threads_are_in_calls(run_python):
    result = run_python("""
        import threading, time
        def repeat():
            while True:
                library.twice_int32(np.zeros(1, np.int32))
        library.twice_int32(np.zeros(1, np.int32))
        for _ in range(3):
            threading.Thread(target=repeat, daemon=True).start()
        time.sleep(0.05)""")
    assert (result.returncode, result.stderr) == (0, "")


def test_a_forked_child_works_or_is_told_why_not(run_python):
    result = run_python("""
        import os
        for _ in "before", "after":
            is_child = os.fork() == 0
            status = 0 if is_child else os.waitstatus_to_exitcode(os.wait()[1])
            library.twice_int32(np.zeros(1, np.int32))
            if is_child:
                break
            print(status, flush=True)""")
    assert result.stdout == "0\n1\n"
    assert "smelt.DeviceError: this process was forked" in result.stderr


def test_a_bad_variable_fails_the_first_use_and_not_the_import(run_python):
    result = run_python("import smelt; print('imported'); smelt.compile('')", bare=True, SMELT_CHECK="yes")
    assert result.stdout == "imported\n"
    assert "ValueError: SMELT_CHECK is 'yes'" in result.stderr


def test_the_sanitizer_checks_a_kernel_that_has_already_run(tmp_path):
    kernel = smelt.compile("""
        kernel void f(device float* y, const device float* idle, uint i [[thread_position_in_grid]]) {
          float unused = idle[i];
          y[0] = i;
        }""").f
    y = np.zeros(64, np.float32)
    kernel(y, y)
    with smelt.configure(check="all", findings=tmp_path / "findings"), pytest.raises(smelt.KernelFault, match="race"):
        kernel(y, np.zeros(64, np.float32), group=32)
    assert '"kind":"race"' in (tmp_path / "findings").read_text()
    assert "out of bounds" not in (tmp_path / "findings").read_text()


def test_the_sanitizer_sees_a_race_between_views_that_overlap():
    kernel = smelt.compile("""
        kernel void f(device float* to, const device float* from, uint i [[thread_position_in_grid]]) {
          to[i] = from[i] + 1;
        }""").f
    x = np.zeros(256, np.float32)
    with smelt.configure(check="all"):
        kernel(x[:128], x[128:])
        with pytest.raises(smelt.KernelFault, match="race"):
            kernel(x[:128], x[64:192])
