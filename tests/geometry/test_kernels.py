"""Compiled kernels in the places where they usually break."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import evobj
from evobj.geometry.voxels import neighbour_table, voxelize

KEYS = "voxelize(np.indices((9, 9, 9)).reshape(3, -1).T + 0.5, 1).keys"


def run(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_workers_get_the_parents_answer(method, threads):
    threads(2)
    keys = voxelize(np.random.default_rng(0).random((500, 3)), 0.1).keys
    expected = neighbour_table(keys)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert np.array_equal(pool.apply_async(neighbour_table, (keys,)).get(120), expected)
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(table, expected) for table in pool.map(neighbour_table, [keys] * 16))


def test_kernels_are_cached_and_work_where_nothing_can_be_written(tmp_path):
    code = (
        "import numpy as np; from evobj.geometry.voxels import voxelize, _gather; "
        f"print(len({KEYS}), len(_gather.stats.cache_hits))"
    )
    voxelize(np.zeros((2, 3)), 1.0)
    assert run(code) == "729 1"
    package = tmp_path / "evobj"
    shutil.copytree(Path(evobj.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__", "shipped"))
    blocked = package / "geometry" / "__pycache__"
    blocked.write_text("a file, which stops even root from making a folder here")
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    assert run(f"import sys; sys.path.insert(0, {str(tmp_path)!r}); {code}", **nowhere) == "729 0"


def test_the_narrow_register_tile_gives_the_same_convolution(tmp_path):
    """AVX2 and Arm use the tile that a processor with no named features gets."""
    code = f"""
import numpy as np, torch
from evobj.geometry.voxels import voxelize
from evobj.models import conv_kernels
from evobj.models.sparse_conv import Pyramid, sparse_conv
wiring = Pyramid.build({KEYS}, 1, torch.device("cpu")).same[0]
x, w = torch.randn(729, 16, requires_grad=True), torch.randn(27, 16, 48, requires_grad=True)
fast, slow = (sparse_conv(x.to(kind), w.to(kind), wiring).float() for kind in (torch.float32, torch.float64))
slopes = [torch.autograd.grad(y.sum(), (x, w)) for y in (fast, slow)]
torch.testing.assert_close((fast, slopes[0]), (slow, slopes[1]), atol=1e-3, rtol=1e-4)
print(conv_kernels._WIDEST)"""
    assert run(code, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path), OMP_NUM_THREADS="1") == "1"
