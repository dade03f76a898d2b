import numpy as np
import pytest
import torch
from torch.nn import functional

from evobj.geometry.voxels import coarsen, unpack, voxelize
from evobj.models import spconv_backend
from evobj.models.sparse_conv import Pyramid, sparse_conv
from evobj.models.unet import SparseUNet
from evobj.settings import UNetSettings

CPU = torch.device("cpu")


@pytest.fixture
def keys():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    return voxelize(rng.uniform(0, 8, (700, 3)), 1.0, rng.integers(2, size=700)).keys


def place(keys):
    cloud, cells = unpack(keys)
    return cloud, slice(None), *cells.T


def dense_reference(kind, x, weight, inputs, outputs):
    side = round(len(weight) ** (1 / 3))
    grid = torch.zeros(2, x.shape[1], *[4 if kind == "up" else 8] * 3, dtype=torch.float64)
    grid[place(inputs)] = x.double()
    kernel = weight.double().unflatten(0, (side,) * 3)
    if kind == "up":
        return functional.conv_transpose3d(grid, kernel.permute(3, 4, 0, 1, 2), stride=2)[place(outputs)]
    options = {"padding": 1} if kind == "same" else {"stride": 2}
    return functional.conv3d(grid, kernel.permute(4, 3, 0, 1, 2), **options)[place(outputs)]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("kind", ["same", "down", "up"])
@pytest.mark.parametrize(("inputs", "outputs", "count"), [(8, 16, 1), (32, 48, 2), (80, 96, 1), (3, 5, 2)])
def test_convolutions_and_gradients_match_dense_ones(keys, kind, inputs, outputs, count, device, threads):
    threads(count)
    coarse = coarsen(keys)[0]
    source, target = {"same": (keys, keys), "down": (keys, coarse), "up": (coarse, keys)}[kind]
    x = torch.randn(len(source), inputs, requires_grad=True)
    weight = (0.1 * torch.randn(27 if kind == "same" else 8, inputs, outputs)).requires_grad_()
    wiring = getattr(Pyramid.build(keys, 2, torch.device(device)), kind)[0]
    got = sparse_conv(x.to(device), weight.to(device), wiring).cpu()
    expected, slope = dense_reference(kind, x, weight, source, target).float(), torch.randn(got.shape)
    results = [(y, *torch.autograd.grad(y, (x, weight), slope)) for y in (got, expected)]
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-4)


def test_fused_inference_matches_the_training_path_and_clouds_do_not_mix(keys):
    net, x = SparseUNet(4, UNetSettings(widths=(16, 32, 32), down_blocks=(1, 1, 1))), torch.randn(len(keys), 4)
    for _ in range(20):
        net(x, keys)  # moves the batch statistics away from their defaults
    expected, first = net.eval()(x, keys), unpack(keys)[0] == 0
    with torch.no_grad():
        torch.testing.assert_close(net(x, keys), expected, atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(net(x[first], keys[first]), expected[first], atol=1e-4, rtol=1e-4)


def test_spconv_gives_the_same_answer_with_converted_weights(keys, threads):
    pytest.importorskip("spconv")
    threads(1)  # spconv's CPU path is wrong with more
    grid, wiring = spconv_backend.Grid(keys, CPU), Pyramid.build(keys, 1, CPU).same[0]
    for inputs, outputs in ((8, 16), (16, 32)):  # the second reuses the map
        x, weight = torch.randn(len(keys), inputs), torch.randn(27, inputs, outputs)
        with torch.no_grad():
            torch.testing.assert_close(grid.convolve(x, weight), sparse_conv(x, weight, wiring), atol=1e-4, rtol=1e-4)
    assert not spconv_backend.usable(CPU)
