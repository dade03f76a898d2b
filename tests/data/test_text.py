"""Text scans as people really save them."""

import numpy as np
import pytest

from evobj.data.read import read_scan
from evobj.data.text import holds_points, read_table
from evobj.errors import UserError

RNG = np.random.default_rng(0)
POINTS = (RNG.uniform(-5, 5, (300, 3)) + np.array([500_000, 5_800_000, 0])).round(3)
COLORS = RNG.integers(0, 256, (300, 3))


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("evobj.data.text._BATCH", 4000)


def rows(form="{x} {y} {z}", decimal="."):
    cells = ([f"{value:.3f}".replace(".", decimal) for value in point] for point in POINTS)
    return [form.format(x=x, y=y, z=z, i=i + 1, rgb=" ".join(map(str, COLORS[i]))) for i, (x, y, z) in enumerate(cells)]


def save(folder, lines, name="room.txt", **options):
    (folder / name).write_text("\n".join(lines) + "\n", **{"encoding": "utf-8", **options})
    return folder / name


@pytest.mark.parametrize(
    ("head", "form", "decimal"),
    [
        ([], "{x} {y} {z}", "."),
        ([], "  {x}   {y}\t{z} ", "."),
        ([], "{x} {y} {z}", ","),
        ([], "{x}, {y}, {z},", "."),
        ([], "{x}|{y}|{z}|0.5", "."),
        ([], "{i},{x},{y},{z},wall", "."),
        ([], "P{i} {x} {y} {z}", "."),
        (["x\ty\tz\tnx"], "{x} {y} {z} 0.1 ", "."),
        (["//X,Y,Z,Intensity", "300"], "{x},{y},{z},7", "."),
        (["# made 2024", "# z x y", ""], "{z} {x} {y}", "."),
        (["sep=;", "Büro 12;;;", ";;;", "Nr;Z;Y;X"], "{i};{z};{y};{x}", ","),
        (['"X","Y","Z"'], '"{x}","{y}","{z}"', ","),
        (["Name\tNorthing\tEasting\tElevation\tNote"], "chair leg\t{y}\t{x}\t{z}\t", "."),
        ([",normal_x,pos_x,pos_y,pos_z"], "{i},1,{x},{y},{z}", "."),
        (["Scan of 3 rooms", "300"], "{x} {y} {z}", "."),
        (["a,b,c"], "{x},{y},{z}", "."),
        (["0,1,2"], "{x},{y},{z}", "."),
        ([",0,1,2"], "{i},{x},{y},{z}", "."),
    ],
)
def test_layouts_give_the_same_exact_points(tmp_path, caplog, head, form, decimal):
    scan = read_scan(save(tmp_path, head + rows(form, decimal)))
    assert np.array_equal(scan.points, POINTS) and scan.colors is None and not caplog.records


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, newline):
    lines = ["Z;X;Y;Qualität", *rows("{z};{x};{y};schön", ",")]
    assert np.array_equal(read_scan(save(tmp_path, lines, encoding=encoding, newline=newline)).points, POINTS)


def test_blank_lines_comments_and_repeated_headers_are_not_damage(tmp_path, caplog):
    lines = ["x,y,z,q", *rows("{x},{y},{z},1"), "", "# end"]
    lines[200] = lines[200][:-1] + "n/a"
    lines[150:150] = ["", ",,,", "# second station", "x,y,z,q"]
    assert np.array_equal(read_scan(save(tmp_path, lines)).points, POINTS) and not caplog.records


def test_header_gives_units_and_field_names(tmp_path):
    scan = read_scan(
        save(tmp_path, ["X [mm] Y [mm] Z [mm] R G B instance", *rows("{x} {y} {z} {rgb} {i}")]), fields=True
    )
    assert scan.units == "mm" and np.array_equal(scan.colors, COLORS)
    assert list(scan.fields) == ["instance"] and scan.fields["instance"][-1] == 300


def test_pts_with_several_counted_blocks(tmp_path):
    lines = rows("{x} {y} {z} 12 {rgb}")
    scan = read_scan(save(tmp_path, ["100", *lines[:100], "200", *lines[100:]], "a.pts"))
    assert np.array_equal(scan.points, POINTS) and np.array_equal(scan.colors, COLORS)


@pytest.mark.parametrize(("count", "cause"), [(301, "cut short"), (299, "false count"), (10**9, "past the limit")])
def test_pts_count_is_checked(tmp_path, count, cause):
    with pytest.raises(UserError, match=cause):
        read_scan(save(tmp_path, [str(count), *rows()], "a.pts"))


@pytest.mark.parametrize("at", [0, 180, 299])
@pytest.mark.parametrize("bad", ["1.0 2.0 3.0 185\x10187 7", "1.0 -9.1\x100 3.0 1 2 3", "1.0 2.0 3.0 185187 7"])
def test_damaged_s3dis_rows_are_skipped_counted_and_named(tmp_path, caplog, at, bad):
    lines = rows("{x} {y} {z} {rgb}")
    lines[at] = bad
    scan = read_scan(save(tmp_path, lines))
    assert np.array_equal(scan.points, np.delete(POINTS, at, 0))
    assert np.array_equal(scan.colors, np.delete(COLORS, at, 0))
    assert "room.txt: skipped 1 damaged of 300" in caplog.text and f"line {at + 1}:" in caplog.text


@pytest.mark.parametrize("lost", [2, 4, 7, 12, 28])
def test_a_cut_in_the_last_line_is_an_error_and_a_missing_line_break_is_not(tmp_path, lost):
    path, text = tmp_path / "a.xyz", "\n".join(rows())
    path.write_text(text)
    assert np.array_equal(read_scan(path).points, POINTS)
    path.write_text(text[: -min(lost, len(rows()[-1]) - 1)])
    with pytest.raises(UserError, match="cut short"):
        read_scan(path)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (rows()[:200] + ["1 2 oops"] * 100, "100 damaged rows.*line 201"),
        (["X,Y,Z", *rows("{x},{y},{z}", ",")], "decimal"),
        (["X;Y;Z", "1,250;300;12", "2,500;410;0", "900;1,001;7"], "thousands"),
        (["X;Y;Z;I", "500,000.5;1.5;2.5;3", "500,001.5;1.5;2.5;3"], "500,000.5"),
        (["500,000.5;1.5;2.5;3", "500,001.5;1.5;2.5;3"], "500,000.5"),
        ([*rows("{x};{y};{z}", ","), "1.000,5;2,5;3,5"], "1.000,5"),
        (["time,a,b,c", "0.1,1,2,3"], "name the three"),
        (["lat,lon,alt", "52.1,13.2,30"], "name the three"),
        (["x (m),y (m),z (mm)", "1,2,3"], "different units"),
        (rows("{x} {y}"), "x, y and z"),
        (["x,y,z"], "no table"),
    ],
)
def test_ambiguous_or_largely_bad_text_names_the_cause(tmp_path, lines, cause):
    with pytest.raises(UserError, match=cause):
        read_scan(save(tmp_path, lines))


def test_spreadsheet_minus_signs_and_error_cells(tmp_path, caplog):
    lines = [line.replace("-", "\N{MINUS SIGN}") for line in rows("{x};{y};{z}", ",")]
    assert np.array_equal(read_scan(save(tmp_path, [*lines, "#N/A;1;2"])).points, POINTS)
    assert "line 301" in caplog.text


def test_a_sorted_whole_x_is_not_taken_for_a_point_number(tmp_path):
    grid = np.array(list(np.ndindex(60, 2, 2)))
    assert np.array_equal(read_scan(save(tmp_path, [f"{x} {y} {z} 9" for x, y, z in grid])).points, grid)


def test_missing_coordinates_keep_their_place(tmp_path):
    points = read_scan(save(tmp_path, ["x,y,z", "1,2,3", "nan,NaN,nan", "4,,6"])).points
    assert np.array_equal(points, [[1, 2, 3], [np.nan] * 3, [4, np.nan, 6]], equal_nan=True)


def test_read_table_matches_loadtxt_at_any_shape(tmp_path):
    for height, width in [(1, 1), (500, 1), (1, 5), (40, 2), (400, 7)]:
        for separator, form in [(" ", "%.17e"), (",", "%d"), ("\t", "%g")]:
            np.savetxt(tmp_path / "a.txt", RNG.normal(0, 50, (height, width)), form, separator, header="a title")
            expected = np.loadtxt(tmp_path / "a.txt", delimiter=separator, ndmin=2)
            assert np.array_equal(read_table(tmp_path / "a.txt"), expected)
    assert read_table(save(tmp_path, ["label", "3", "-1"])).tolist() == [[3], [-1]]


def test_random_text_gives_points_or_a_message(tmp_path):
    rng, outcomes = np.random.default_rng(1), set()
    pieces = ["1", "2.5", "-3", "1 2 3", "0,1,2", "x,y,z", "nan", *' ,;\t"#\0', "\n", "\n", "\n"]
    for _ in range(600):
        path = save(tmp_path, ["".join(pieces[i] for i in rng.integers(len(pieces), size=rng.integers(30)))])
        plausible = holds_points(path)
        try:
            outcomes.add(read_scan(path).points.shape[1])
            assert plausible
        except UserError as error:
            assert error.__cause__ is None  # our own diagnosis, not a caught crash
            outcomes.add("refused")
    assert outcomes == {3, "refused"}
