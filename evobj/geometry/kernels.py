"""Decorators for numba kernels: cached on disk, and safe in threads and forked workers."""

import os
import sys
import threading
from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any

import numba

# Reordering and fusing only: NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_WORTH_THREADS = 10_000
_pool_lock = threading.Lock()  # numba's portable thread pool takes one caller at a time
_pool_owner: list[int] = []  # the process that uses threads, whose pools a forked child must leave alone


def serial(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function` on first use. Other kernels can call the result."""
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", **options}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return numba.njit(function, **options)


def _after_fork() -> None:
    """OpenMP's threads do not survive a fork, and torch would wait for them for ever."""
    if _pool_owner:
        sys.modules["torch"].set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def thread_count() -> int:
    """How many threads a parallel kernel may use here: torch's setting, and one in a forked child."""
    import torch

    if _pool_owner and _pool_owner[0] != os.getpid():
        return 1
    if torch.get_num_threads() > 1:
        _pool_owner[:] = [os.getpid()]
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def parallel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function with `numba.prange` loops, which run on `thread_count()` threads.

    Call it from Python. The keyword `work` is about how many numbers the call reads: a small one stays on one thread.
    """
    twin = FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ = f"{function.__qualname__}_threads"  # numba's cache tells kernels apart by name
    alone, threaded = serial(function), serial(twin, parallel=True)

    @wraps(function)
    def call(*args: Any, work: int = _WORTH_THREADS) -> Any:
        threads = 1 if work < _WORTH_THREADS else thread_count()
        if threads == 1:
            return alone(*args)
        with _pool_lock:
            numba.set_num_threads(threads)
            return threaded(*args)

    return call
