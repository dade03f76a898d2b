import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import evobj
from evobj import segment
from evobj.data.read import read_scan
from evobj.data.write import write_ply
from evobj.inference.results import read_result
from tests.fakes import FakeNetworks, room


@pytest.fixture(autouse=True)
def networks(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write_ply("room.ply", room()[0])
    monkeypatch.setitem(vars(evobj), "Segmenter", fake := FakeNetworks())
    return fake


def run(line):
    return segment.main(line.split())


def test_it_writes_and_reports_the_objects(networks, capsys):
    assert run("room.ply --out out") == run("room.ply ./room.ply --out out") == 0
    found = read_result("out").found
    np.testing.assert_array_equal(found.instance, room()[1])
    printed = capsys.readouterr().out
    assert "room.ply: 2 objects (2 chair)" in printed and found.frame.summary() in printed
    assert networks.calls == [{"min_score": None, "up": None, "units": None}] * 2


@pytest.mark.parametrize("models", ["--model chair table", "--model chair --model table"])
def test_options_reach_the_segmenter(networks, models):
    assert run(f"room.ply --out out {models} --up -y --min-score 0 --device cpu") == 0
    assert [model["name"] for model in read_result("out").record["models"]] == ["chair", "table"]
    assert networks.calls == [{"min_score": 0, "up": "-y", "units": None}] and networks.device == "cpu"


def test_an_option_beats_what_the_file_declares(networks, monkeypatch):
    monkeypatch.setattr(segment, "read_scan", lambda path: replace(read_scan(path), up="+y", units="ft"))
    assert run("room.ply --out out --units m") == 0
    assert networks.calls == [{"min_score": None, "up": "+y", "units": "m"}]


def test_a_folder_with_equal_stems_and_its_own_results_inside():
    write_ply("scans/a/mesh.ply", room(1)[0])
    write_ply("scans/b/MESH.PLY", room(2)[0])
    assert run("scans --out scans/out") == run("scans --out scans/out") == 0
    assert sorted(file.stem for file in Path("scans/out").glob("*.json")) == ["a_mesh", "b_MESH"]


def test_each_bad_file_gets_one_line_and_the_rest_are_done(capsys):
    Path("cut.ply").write_bytes(Path("room.ply").read_bytes()[:5000])
    Path("empty.las").touch()
    assert run("absent.ply cut.ply empty.las room.ply --out out") == 1
    lines = capsys.readouterr().err.splitlines()
    assert all(name in line for name, line in zip(["absent.ply", "cut.ply", "empty.las"], lines, strict=True))
    assert len(read_result("out").found) == 2


def test_a_refusal_comes_before_the_networks_run(networks, capsys):
    run("room.ply --out out")
    assert run("room.ply --out out --model table") == run("room.ply --out . --overwrite") == 1
    assert len(networks.calls) == 1 and "another model" in capsys.readouterr().err
    assert run("room.ply --out out --model table --overwrite") == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--out out", "at least one scan"),
        ("--out out --model table room.ply", "before --model"),
        ("room.ply --out room.ply", "is a file"),
        ("room.ply --out room.ply/out", "cannot be written"),
        ("room.ply --out out --min-score 50", "from 0 to 1"),
        ("room.ply --out out --up sky", "--up"),
        ("room.ply --out out --units yards", "--units"),
    ],
)
def test_mistakes_are_named_before_a_model_loads(networks, capsys, line, message):
    assert run(line) == 1 and message in capsys.readouterr().err
    assert not hasattr(networks, "identity") and not Path("out").exists()


def test_help_loads_no_heavy_library():
    code = """
import contextlib, sys
from evobj import refine, segment, view
for command in (refine, segment, view):
    with contextlib.suppress(SystemExit):
        command.main(["--help"])
sys.exit(" ".join({"torch", "pandas", "plotly", "trimesh", "laspy", "open3d"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-X", "utf8", "-c", code], capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and "--min-score" in done.stdout, done.stderr
