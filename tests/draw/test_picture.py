import tracemalloc

import numpy as np
import pytest
from PIL import Image

from evobj.draw import raster
from evobj.draw.colors import OBJECTS
from evobj.draw.cutaway import ceiling_cut, hiding_walls, wall_heading
from evobj.draw.picture import draw_room, sheet
from tests.fakes import room

SIZE = (320, 240)


def where(image, k):
    """The rows and columns that show object k unhidden, at any brightness."""
    pixels = np.asarray(image, float) + 1e-6
    cosine = pixels @ OBJECTS[k] / np.linalg.norm(pixels, axis=-1) / np.linalg.norm(OBJECTS[k].astype(float))
    return np.nonzero(cosine > 0.999)


@pytest.mark.parametrize("view", ["oblique", "top"])
def test_objects_show_inside_a_closed_room(view):
    image = draw_room(*room(density=600), size=SIZE, view=view)
    assert (image.size, image.mode) == (SIZE, "RGB")
    (rows0, columns0), (rows1, columns1) = where(image, 0), where(image, 1)
    assert min(len(rows0), len(rows1)) > 300
    assert columns0.mean() < columns1.mean()
    if view == "top":  # not mirrored: the second seat is 2 m along X and 1 m along Y
        assert (rows0.mean() - rows1.mean()) / (columns1.mean() - columns0.mean()) == pytest.approx(0.5, abs=0.1)


def test_an_object_under_a_table_shows_through():
    points, instance = room(density=600)
    table = np.random.default_rng(0).random((4000, 3)) * [1.4, 1.4, 0] + [0.3, 0.3, 0.75]
    image = draw_room(np.vstack([points, table]), np.append(instance, [-1] * 4000), size=SIZE, view="top")
    red, green, _ = np.asarray(image, int).transpose(2, 0, 1)
    assert not len(where(image, 0)[0]) and (red > green + 30).sum() > 300


def test_objects_labels_and_circles_leave_the_rest_of_the_picture_still():
    points, instance = room(density=600)
    plain = np.asarray(draw_room(points, size=SIZE))
    marked = draw_room(points, instance, labels=["0 0.9", "1 0.4"], circles=[(1, 1, 0.5, 1, "#00ff00")], size=SIZE)
    assert 0.01 < (abs(plain - np.asarray(marked, int)) > 12).any(axis=-1).mean() < 0.08
    ring = np.nonzero((np.asarray(marked) == [0, 255, 0]).all(axis=-1))
    assert ring[1].mean() == pytest.approx(where(marked, 0)[1].mean(), abs=4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("points", [np.empty((0, 3)), np.zeros((1, 3)), np.full((5, 3), np.nan), np.full((9, 3), 7.0)])
def test_next_to_nothing_gives_a_nearly_blank_picture(points):
    image = draw_room(points, np.zeros(len(points), int), labels=["0"], size=SIZE)
    assert image.size == SIZE and np.asarray(image).mean() > 250


def test_a_few_strays_do_not_shrink_the_room():
    points, instance = room(density=300)
    points[:3] = [[900, 0, 0], [np.nan, 0, 0], [0, -np.inf, 1]]
    assert len(where(draw_room(points, instance, size=SIZE), 1)[0]) > 300


def test_memory_does_not_grow_with_the_scan():
    points, instance = room()
    points, instance = np.tile(points.astype(np.float32), (500, 1)), np.tile(instance, 500)
    tracemalloc.start()
    draw_room(points, instance, size=SIZE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < points.nbytes / 4


def test_the_nearest_point_wins_a_pixel():
    points = np.random.default_rng(0).random((3000, 3)).astype(np.float32) * np.float32([1, 1, 0])
    camera = raster.Camera.fit(points, 0, np.pi / 2, (20, 20))
    height = np.arange(3000) % 3
    points[:, 2] = height
    image = raster.splat(camera, points, np.zeros(3000), height.astype(np.uint8))
    for (x, y, _), code in zip(camera.project(points).T, height, strict=True):
        assert code <= image[int(y), int(x)] & 255 <= 2


def test_only_the_ceiling_and_the_near_wall_are_cut():
    points, instance = room(density=600)
    assert 1.4 < ceiling_cut(points) < 2.5 and ceiling_cut(points[instance == 0]) > 0.6
    x, y, z = points[points[:, 2] < 2].T
    cut = hiding_walls(points[points[:, 2] < 2])
    middle = (abs(x - 2.5) < 1.5) & (z > 0.3)
    assert cut[middle & (y == 0)].all() and not cut[middle & (y > 0)].any() and not cut[z == 0].any()


@pytest.mark.parametrize("angle", [0, 0.4, 1.7])
def test_the_heading_follows_the_long_wall(angle):
    turn = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    assert wall_heading(room()[0] @ turn) == pytest.approx(angle, abs=0.03)


def test_a_sheet_keeps_the_order_of_its_images():
    page = sheet([Image.new("RGB", (50, 40), (k, 0, 0)) for k in range(3)], 2, ["a", "", "two\nlines"])
    assert page.size == (100, 136)
    assert [page.getpixel(at)[0] for at in [(25, 50), (75, 50), (25, 120), (75, 120)]] == [0, 1, 2, 255]
