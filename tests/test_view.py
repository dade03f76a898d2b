import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import evobj
from evobj import refine, segment, view
from evobj.data.write import write_ply
from evobj.inference.results import read_result
from tests.fakes import FakeNetworks, building, room, rough_masks

POINTS, INSTANCE = room()
ROUGH = rough_masks(POINTS, INSTANCE)
MARKUP = "</script><b>chair"

# Added to a page: work its controls as a user would, and note what the plot holds after each step.
PROBE = """<script>
const steps = [];
for (const [id, key, value] of CHANGES) {
  element(id)[key] = value;
  element(id).dispatchEvent(new Event("change", {bubbles: true}));
  const objects = element("plot").data[1];
  steps.push([objects.x.length, new Set(objects.hovertext).size, element("count").textContent]);
}
document.body.dataset.probe = JSON.stringify({
  steps, title: document.querySelector("h1").textContent, requests: performance.getEntriesByType("resource").length,
  hidden: ["stage", "storey"].filter(id => element(id).hidden), canvas: !!document.querySelector("#plot canvas"),
});
</script>"""


@pytest.fixture(autouse=True)
def result(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("Segmenter", "Refiner"):
        monkeypatch.setitem(vars(evobj), name, FakeNetworks())
    write_ply("room.ply", POINTS)
    np.save("masks.npy", ROUGH)
    assert refine.main(["room.ply", "--masks", "masks.npy", "--out", "out"]) == 0


def browse(page, changes):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("needs chromium on PATH")
    probe = Path("probe.html").resolve()
    probe.write_bytes(page.read_bytes() + PROBE.replace("CHANGES", json.dumps(changes)).encode())
    flags = "--headless --disable-gpu --enable-unsafe-swiftshader --disable-quic --no-first-run --disable-sync"
    flags += " --disable-background-networking --disable-component-update --dump-dom"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [browser, *flags.split(), f"--user-data-dir={probe.parent / 'profile'}", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=180).stdout
    seen = json.loads(html.unescape(re.search('data-probe="(.*?)"', dom)[1]))
    assert seen["canvas"] and seen["requests"] == 0
    return seen


def test_a_browser_compares_before_and_after_and_filters_by_score():
    assert view.main(["out"]) == 0
    changes = [["score", "value", 0], ["before", "checked", True], ["score", "value", 0.5], ["after", "checked", True]]
    seen = browse(Path("out/room.html"), changes)
    assert seen["hidden"] == ["storey"]
    assert seen["steps"] == [
        [(INSTANCE >= 0).sum(), 2, "2 of 3 shown"],
        [ROUGH.any(axis=0).sum(), 2, "3 of 3 shown"],
        [ROUGH[0].sum(), 1, "1 of 3 shown"],
        [(INSTANCE == 0).sum(), 1, "1 of 3 shown"],
    ]


def test_a_browser_switches_storeys_and_shows_names_as_text():
    write_ply("house.ply", building(2))
    segment.main(["house.ply", "--out", "out", "--model", MARKUP])
    assert view.main(["out/house.npz", "--out", "page.html"]) == 0
    seen = browse(Path("page.html"), [["score", "value", 0.2], ["storey", "value", 1]])
    assert [step[2] for step in seen["steps"]] == ["2 of 2 shown", "1 of 2 shown"]
    assert seen["title"] == f"house: 4 objects (4 {MARKUP})" and seen["hidden"] == ["stage"]


def test_thinning_drops_the_ceiling_and_keeps_the_objects(monkeypatch):
    monkeypatch.setattr(view, "STOREY_POINTS", 3000)
    (storey,) = view.load_storeys(read_result("out/room.ply"))
    assert 2000 < len(storey.points) <= 3000 and storey.points[:, 2].max() < 2.1
    assert [len(mask.before) for mask in storey.masks] == ROUGH[:3].sum(axis=1).tolist()
    assert np.ptp(storey.points[storey.masks[1].after], axis=0) == pytest.approx(0.5, abs=0.01)


def test_only_its_own_pages_are_replaced(capsys):
    Path("out/room.html").write_text("mine")
    assert view.main(["out"]) == view.main(["out", "--out", "out/room.ply", "--overwrite"]) == 1
    assert Path("out/room.html").read_text() == "mine" and "--overwrite" in capsys.readouterr().err
    assert view.main(["out", "--overwrite"]) == view.main(["out"]) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_window_needs_a_display(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", object())
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert view.main(["out", "--window"]) == 1 and "no window" in capsys.readouterr().err


def test_mistakes_are_named(capsys, monkeypatch):
    def message(*argv):
        assert view.main(argv) == 1
        return capsys.readouterr().err

    assert "not a result" in message("room.ply") and "no such file" in message("absent.json")
    monkeypatch.setitem(sys.modules, "open3d", None)
    assert "open3d extra" in message("out", "--window")
    write_ply("out/room.ply", POINTS[:100])
    assert "has 100 points" in message("out")
    shutil.copy("out/room.json", "out/other.json")
    assert "holds 2 results" in message("out") and "other.npz is missing" in message("out/other.json")
