"""The cut-down compiler must mean just what Numba's own does."""

import copy
import os
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.core.caching import NullCache

from lextally.runtime.kernels import bare_kernel, inline

NAN = float("nan")
GRID = np.arange(24, dtype=np.int16).reshape(2, 3, 4)


class Parts(NamedTuple):
    values: np.ndarray
    bounds: tuple[int, int]


def uncached(function):
    """A test's cached code would outlast a change to the compiler."""
    kernel = bare_kernel(function)
    kernel._cache = NullCache()
    return kernel


@inline
def doubled(value):
    return value * 2


def ranges(start, stop, step):
    total, last = 0, -99
    for last in range(start, stop):
        total += last
    kept = range(stop)
    for outer in kept:
        for inner in kept:
            total += outer * inner
    for value in range(start, stop, step):
        total = total * 3 + value
    return total, last, len(kept)


def element(array, i, j, k):
    array[i, j, k] += 2.5
    array[0, -1, 1] = array[i][j, k]
    return array[i, j, k], len(array), len(array[0])


def flags(array, index):
    array[index] = not array[index - 1]
    return array[index]


def extremes(a, b, c):
    return min(a, b), max(a, b), min(a, b, c), max(c, 0, a), max(*(b, c))


def sums(a, b):
    return a + b, a - b, a * b, a // b, a % b, a / b, a < b, a**2, doubled(a)


def nested(parts, scale=3):
    if scale > 0:
        low, high = parts.bounds
    total = 0.0
    for at, value in enumerate(parts.values[low:high]):
        total += at * value * scale
    return total


CASES = {
    ranges: [(0, 5, 1), (4, 1, -1), (3, 3, 2), (-4, -1, 2), (np.uint64(4), np.uint64(2), np.uint64(1))],
    element: [(GRID, 1, 2, 3), (GRID, -1, -3, -2), (GRID, np.uint8(1), np.int8(-1), np.uint64(2)), (GRID.T, 3, -1, 1)],
    flags: [(np.array([True, False, False]), 0), (np.array([True, False, False])[::2], 1)],
    extremes: [(1, -2, 3), (NAN, 1.0, 2.0), (1.0, NAN, -0.0), (np.uint64(7), np.float32(2), np.int32(-1))],
    sums: [(-7, 2), (7, 0), (np.uint8(200), np.uint8(201)), (np.float32(0.1), 3), (np.uint64(5), -2)],
    nested: [(Parts(np.arange(5.0), (1, 4)),), (Parts(np.arange(5.0), (-2, 9)), 1)],
}


@pytest.mark.parametrize("function", CASES)
def test_a_kernel_gives_numbas_own_answers_and_types(function):
    ours, numbas = uncached(function), numba.njit(function, error_model="numpy")
    for arguments in CASES[function]:
        given, expected = copy.deepcopy(arguments), copy.deepcopy(arguments)
        assert repr((ours(*given), given)) == repr((numbas(*expected), expected))
    assert ours.nopython_signatures == numbas.nopython_signatures


def test_errors_reach_the_caller():
    with pytest.raises(ValueError, match="must not be zero"):
        uncached(ranges)(0, 5, 0)
    kernel = uncached(nested)
    kernel(Parts(np.arange(5.0), (1, 4)))
    with pytest.raises((OverflowError, ValueError)):
        kernel(Parts(np.arange(5.0), (1, 2**70)))


def test_a_users_generated_function_still_compiles():
    names = {}
    exec("def successor(number): return number + 1", names)
    assert names["successor"].__module__ is None
    assert numba.njit(names["successor"])(1) == 2


@pytest.mark.parametrize("stop", ["KeyboardInterrupt()", "SystemExit(143)"])
def test_an_interrupt_in_a_callback_from_llvm_reaches_the_caller(stop, tmp_path):
    program = f"""
import gc, sys
from numba.core.codegen import CPUCodeLibrary
def interrupted(module, machine_code):
    if "_penalty_terms" in module.name:
        raise {stop}
CPUCodeLibrary._object_compiled_hook = interrupted
import numpy as np
from lextally.learn.calibration import _penalty_terms
try:
    _penalty_terms(np.zeros((0, 2)), 1.0, np.zeros((3, 0, 2)))
except BaseException as error:
    print(repr(error), gc.isenabled(), sys.unraisablehook is sys.__unraisablehook__)
"""
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], env=settings, capture_output=True, text=True)
    assert done.stdout.split() == [stop, "True", "True"] and "Traceback" not in done.stderr


def test_bounds_are_checked_on_request_and_numba_still_finds_blas():
    program = """
import sys, numba, numpy as np
from lextally.runtime.compiler import load_compiler
from lextally.runtime.kernels import bare_kernel
load_compiler()
print("scipy.linalg" in sys.modules, numba.njit(lambda a: a @ a)(np.ones(3)))
bare_kernel(lambda a: a[3])(np.ones(3))
"""
    settings = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=settings, capture_output=True, text=True)
    assert done.stdout.split() == ["False", "3.0"] and "IndexError" in done.stderr
