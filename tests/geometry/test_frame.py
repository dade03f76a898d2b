import json
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from evobj.errors import UserError
from evobj.geometry.cues import Columns
from evobj.geometry.frame import infer_frame
from evobj.geometry.survey import survey_scan
from evobj.geometry.upright import AXES, UNITS, rotation_to_z
from evobj.simulate.library import Library
from evobj.simulate.rooms import make_room


def boxes(specs, density=1500, seed=0):
    """Noisy points on the faces of (low corner, high corner) boxes. A box with a zero side is one face."""
    rng, parts = np.random.default_rng(seed), []
    for low, high in np.array(specs, float):
        for axis in range(3):
            count = int(density * np.prod(np.delete(high - low, axis)))
            for side in {low[axis], high[axis]}:
                parts.append(rng.uniform(low, high, (count, 3)))
                parts[-1][:, axis] = side
    points = np.vstack(parts)
    return points + rng.normal(0, 0.003, points.shape)


def table(x, y, width=1.6, depth=0.8, height=0.74):
    corners = [(x + dx, y + dy) for dx in (0, width - 0.04) for dy in (0, depth - 0.04)]
    legs = [((a, b, 0), (a + 0.04, b + 0.04, height)) for a, b in corners]
    return [((x, y, height), (x + width, y + depth, height)), *legs]


def chair(x, y):
    return [*table(x, y, 0.45, 0.45, 0.45), ((x, y, 0.45), (x + 0.45, y, 0.9))]


def floor(width, depth, height=0):
    return [((0, 0, height), (width, depth, height))]


def room(width=5, depth=4, height=2.7, *, floored=True, ceiling=True, furnished=True, density=1500):
    specs = [((x, 0, 0), (x, depth, height)) for x in (0, width)]
    specs += [((0, y, 0), (width, y, height)) for y in (0, depth)]
    specs += floor(width, depth) * floored + floor(width, depth, height) * ceiling
    for x in np.arange(0.8, width - 2, 3.5) if furnished else ():
        for y in np.arange(1.2, depth - 1, 1.6):
            specs += table(x, y) + chair(x + 0.1, y - 0.6) + chair(x + 0.9, y - 0.6) + chair(x + 1.9, y + 0.2)
    return boxes(specs, density)


def stack(storey, floors):
    return np.vstack([storey + np.array([0, 0, height]) for height in floors])


def tilt(degrees):
    return Rotation.from_rotvec(degrees * np.array([0.6, 0.8, 0]), degrees=True).as_matrix()


ROOM = room()
SURVEY = np.array([512_345.678, 5_812_345.678, 312.5])


def assert_same_room(scan, **given):
    local, storey = infer_frame(scan, **given).to_rooms(scan)
    expected = ROOM - [*ROOM[:, :2].mean(0), 0]
    assert np.abs(local[: len(ROOM)] - expected).max() < 0.005
    assert not storey[: len(ROOM)].any()
    return local, storey


@pytest.mark.parametrize("axis", AXES)
def test_any_signed_axis_is_inferred(axis):
    assert_same_room(ROOM @ rotation_to_z(AXES[axis]))


def test_y_up_is_the_usual_quarter_turn():
    assert_same_room(ROOM[:, [0, 2, 1]] * [1, 1, -1])


@pytest.mark.parametrize("unit", UNITS)
def test_units_are_inferred_at_survey_coordinates(unit):
    assert_same_room((ROOM + SURVEY) / UNITS[unit])


@pytest.mark.parametrize("up", [None, "z", "0, 0.02, 1", (0, 0, 5)])
@pytest.mark.parametrize("degrees", [1, 4, 10])
def test_a_tilt_is_levelled_even_if_up_is_given(degrees, up):
    assert_same_room(ROOM @ tilt(degrees).T, up=up)


def test_any_orientation_and_scale_can_be_given():
    turn = tilt(40)
    assert_same_room(ROOM @ turn.T / 0.37, up=turn[:, 2], units="0.37")


def test_integer_millimetres():
    assert_same_room(np.rint(ROOM * 1000).astype(np.int16))


@pytest.mark.parametrize("junk", ["nan", "mostly nan", "scattered", "cluster", "zeros", "largest float"])
def test_junk_is_left_out(junk):
    rng = np.random.default_rng(0)
    extra = {
        "nan": np.array([[np.nan, 0, 0], [0, np.inf, 0], [0, 0, -np.inf]]) + SURVEY,
        "mostly nan": np.full((10 * len(ROOM), 3), np.nan),
        "scattered": rng.uniform(-1e4, 1e4, (5000, 3)) + SURVEY,
        "cluster": rng.normal((0, 0, -300), 1, (500, 3)) + SURVEY,
        "zeros": np.zeros((2 * len(ROOM), 3)),
        "largest float": np.full((100, 3), np.finfo(np.float64).max),
    }[junk]
    local, storey = assert_same_room(np.vstack([ROOM + SURVEY, extra]))
    assert (storey[len(ROOM) :] == -1).all()
    assert not local[len(ROOM) :].any()


def test_a_distant_second_room_is_not_a_stray():
    scan = np.vstack([ROOM, ROOM[::8] + np.array([200, 0, 0])])
    assert not infer_frame(scan).to_rooms(scan)[1].any()


def test_point_order_hardly_matters():
    shuffled = np.random.default_rng(0).permutation(ROOM)
    assert np.abs(infer_frame(ROOM).origin - infer_frame(shuffled).origin).max() < 0.001


ORDINARY = {
    "room": lambda: ROOM,
    "no floor": lambda: room(floored=False),
    "no ceiling": lambda: room(ceiling=False),
    "neither": lambda: room(floored=False, ceiling=False),
    "corner": lambda: ROOM[(ROOM < [2.5, 2.2, 1.8]).all(1)],
    "corridor": lambda: room(30, 1.8, furnished=False, density=300),
    "tall hall": lambda: room(30, 20, 9, density=100),
    "empty tall hall": lambda: room(30, 20, 8, furnished=False, density=50),
    "chair on floor": lambda: boxes(chair(0.5, 0.5) + floor(1.5, 1.5)),
    "lone chair": lambda: boxes(chair(0, 0), 10_000),
    "bare floor": lambda: boxes(floor(6, 5)),
    "bed with no floor": lambda: np.vstack([room(3, 3, floored=False), boxes([((1, 1, 0.5), (3, 3, 0.5))])]),
    "seats with no floor": lambda: boxes([part for x in range(5) for y in range(4) for part in chair(x, y)]),
    "reflection under the floor": lambda: np.vstack([ROOM, boxes(chair(2, 2)) * [1, 1, -1]]),
    "low room beside a tall one": lambda: np.vstack([room(height=2.4), room(height=5) + np.array([5.1, 0, 0])]),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_scans_stay_unrotated_with_one_floor(name):
    frame = infer_frame(ORDINARY[name]())
    assert np.array_equal(frame.rotation, np.eye(3))
    assert (frame.scale, len(frame.floors)) == (1, 1)
    assert abs(frame.origin[2]) < 0.02


@pytest.mark.parametrize(
    ("floors", "options"),
    [
        ((0, 2.85, 5.7), {}),
        ((0, 3.1, 6.2), {"furnished": False}),
        ((0, 3.9), {}),
        ((0, 3, 6, 9), {"ceiling": False}),
        ((0, 3, 6), {"ceiling": False, "height": 1.2}),
        ((0, 3, 6), {"width": 60, "depth": 40, "density": 40}),
    ],
)
def test_each_storey_has_its_own_floor(floors, options):
    one = room(**{"density": 500, **options})
    scan = stack(one, floors) @ tilt(2).T
    frame = infer_frame(scan)
    np.testing.assert_allclose(frame.floors, floors, atol=0.01)
    local, storey = frame.to_rooms(scan)
    sure = np.tile(one[:, 2] < 2.65, len(floors))  # the thinnest slab's underside is within reach of the next floor
    assert np.array_equal(storey[sure], np.repeat(range(len(floors)), len(one))[sure])
    assert np.abs(local[:, 2] - np.tile(one[:, 2], len(floors)))[sure].max() < 0.02


@pytest.mark.parametrize("unit", ["mm", "cm", "ft"])
def test_a_y_up_building_in_other_units(unit):
    frame = infer_frame(stack(room(12, 9, density=200), (0, 3, 6)) @ rotation_to_z(AXES["+y"]) / UNITS[unit])
    assert frame.summary() == f"up +y (inferred), units {unit} (inferred), 3 storeys with floors at 0.00, 3.00, 6.00 m"


def test_round_trip_and_description():
    scan = (stack(ROOM[::3], (0, 3)) @ tilt(3).T + SURVEY) * 100
    frame = infer_frame(scan, units="CM")
    assert np.abs(frame.to_scan(*frame.to_rooms(scan)) - scan).max() < 1e-3
    assert np.isnan(frame.to_scan(np.zeros(3), -1)).all()
    assert frame.summary().startswith("up +z with a tilt of 3.0 degrees (inferred), units cm (given), 2 storeys")
    described = json.loads(json.dumps(frame.describe()))
    assert (described["up_axis"], described["metres_per_unit"], described["units_given"]) == ("+z", 0.01, True)


def test_ambiguity_names_the_option():
    tube = boxes([((0, 0, 0), (2.7, 2.7, 40))], 200)  # an empty corridor along Z, as wide as it is high
    with pytest.raises(UserError, match="--up"):
        infer_frame(np.vstack([tube, tube + np.array([3, 0, 0])]) @ Rotation.from_euler("z", 45, True).as_matrix())
    with pytest.raises(UserError, match=r"measures 5.*--units"):
        infer_frame(ROOM * 1e7)


@pytest.mark.parametrize("up", ["", "w", "+-y", "0,0,0", "1,2", "nan,0,1", (1, 2, 3, 4), 2, {}])
def test_bad_up_is_refused(up):
    with pytest.raises(UserError, match="--up"):
        infer_frame(ROOM, up=up)


@pytest.mark.parametrize("units", ["", "yards", 0, -1, "nan", "inf", [1]])
def test_bad_units_are_refused(units):
    with pytest.raises(UserError, match="--units"):
        infer_frame(ROOM, units=units)


@pytest.mark.parametrize(("factor", "units", "size"), [(1000, "m", r"5,0\d\d x 4,0\d\d"), (1, "mm", r"0\.005")])
def test_absurd_units_state_the_size(factor, units, size):
    with pytest.raises(UserError, match=f"measures {size}.*--units"):
        infer_frame(ROOM * factor, units=units)


def test_a_scan_past_the_limit_is_refused():
    with pytest.raises(UserError, match=r"measures (6,99\d|7,000) x .* 3000 m"):
        infer_frame(boxes(floor(7000, 3), 1), "z", "m")


@pytest.mark.parametrize("points", [np.zeros((0, 3)), np.full((50_000, 3), np.nan), np.zeros((5, 2)), [["a"] * 3]])
def test_unusable_points_are_refused(points):
    with pytest.raises(UserError, match="points"):
        infer_frame(points, "z", "m")


@pytest.mark.parametrize("given", [{}, {"up": "z", "units": "m"}])
@pytest.mark.parametrize("count", [1, 2, 3, 10, 100, 5000])
@pytest.mark.parametrize("sides", [(0, 0, 0), (3, 0, 0), (0, 0, 3), (3, 3, 0), (0, 3, 3), (1, 1, 1), (6, 5, 3)])
@pytest.mark.filterwarnings("error")
def test_shapeless_clouds_get_the_default_frame(sides, count, given):
    points = np.random.default_rng(count).random((count, 3)) * sides
    frame = infer_frame(points, **given)
    assert np.array_equal(frame.rotation, np.eye(3))
    assert frame.scale == 1
    np.testing.assert_allclose(frame.to_scan(*frame.to_rooms(points)), points, atol=1e-5)


def test_to_rooms_needs_no_memory_beyond_its_outputs():
    points, frame = np.tile(ROOM, (15, 1)), infer_frame(ROOM)
    tracemalloc.start()
    frame.to_rooms(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 14 * len(points) + 4e6


def test_patch_normals_are_those_of_the_surface():
    turn = Rotation.random(random_state=0).as_matrix()
    normals = survey_scan(boxes(floor(6, 5)) @ turn.T).normals
    assert normals.shape[1] > 1000
    assert np.quantile(np.abs(turn[:, 2] @ normals), 0.05) > 0.99


@pytest.mark.parametrize("seed", range(8))
def test_simulated_scans_are_read_rightly(seed):
    points = make_room(Library.load(), seed).points
    for axis, unit in (("+z", "m"), ("+y", "m"), ("+z", "ft"), ("+y", "cm"), ("-y", "mm")):
        described = infer_frame(points @ rotation_to_z(AXES[axis]) / UNITS[unit]).describe()
        assert (described["up_axis"], described["metres_per_unit"]) == (axis, UNITS[unit])


def test_cues_depend_on_the_reading_not_on_how_the_scan_is_written():
    cues = Columns(survey_scan(ROOM), np.eye(3)).cues(1, 1)
    rewritten = Columns(survey_scan(ROOM[:, [1, 0, 2]] * [128, 128, -128]), np.eye(3))
    np.testing.assert_allclose(rewritten.cues(-1, 1 / 128), cues, atol=0.05)
    assert np.abs(rewritten.cues(1, 1 / 128) - cues).max() > 0.5


def test_a_very_dense_noisy_room_is_surveyed_like_any_other():
    dense = room(density=20_000)
    dense += np.random.default_rng(1).normal(0, 0.008, dense.shape)
    assert survey_scan(dense).spacing > 0.6 * survey_scan(ROOM).spacing
    assert infer_frame(dense @ rotation_to_z(AXES["+y"])).describe()["up_axis"] == "+y"


def test_a_missing_floor_is_not_put_at_the_bottom_of_a_sag():
    points = room(8, 6, floored=False)
    points[:, 2] -= 0.2 * np.exp(-((points[:, :2] - [4, 0]) ** 2).sum(1))
    assert abs(infer_frame(points).origin[2]) < 0.03
