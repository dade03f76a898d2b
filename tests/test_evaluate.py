"""The evaluate command, on saved predictions and on a stand-in for a model."""

import json
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from evobj import evaluate
from evobj.data.masks import Masks
from evobj.data.submission import write_scannet
from evobj.data.write import write_ply
from evobj.simulate.library import Library
from evobj.simulate.rooms import make_room

POINTS = np.random.default_rng(0).random((600, 3), np.float32)
CHAIR, TABLE, SOFA = np.arange(600).reshape(3, 200)
NAMES = ["scene0011_00", "scene0011_01", "scene0015_00"]


class StandIn:
    """Finds the table, and the chair; is surer still that the sofa is a chair."""

    def __init__(self, categories):
        self.categories, self.calls = tuple(categories), []
        self.min_scores = {"chair": 0.8, "table": 0.1, "object": 0.45}
        self.identity = [{"name": name} for name in categories]

    def segment(self, points, **options):
        self.calls.append(options)
        return SimpleNamespace(
            instance=np.zeros(len(points)),
            score=np.array([0.9, 0.5, 0.4]),
            mask_points=np.r_[SOFA, CHAIR, TABLE],
            mask_offsets=np.arange(4) * 200,
            category=("chair", "chair", "table"),
        )


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    """Work in a folder with a small data/scannet, and return the models that the command loads."""
    monkeypatch.chdir(tmp_path)
    for name in [*NAMES, "scene0707_00"]:
        folder = tmp_path / "data/scannet" / ("val" if name in NAMES else "test") / name
        folder.mkdir(parents=True)
        np.save(folder / "coord.npy", POINTS)
        if name in NAMES:
            np.save(folder / "instance.npy", np.repeat([0, 1, 2], 200))
            np.save(folder / "segment20.npy", np.repeat([4, 6, 5], 200))
            masks = Masks([SOFA, CHAIR, TABLE], np.array([0.9, 0.5, 0.7]))
            write_scannet(tmp_path / "saved", name, masks, 600, ["chair", "chair", "table"])
    loaded = []
    monkeypatch.setattr(evaluate, "_load_segmenter", lambda names, _: loaded.append(StandIn(names)) or loaded[-1])
    return loaded


@pytest.fixture
def scores(capsys):
    def run(arguments):
        assert evaluate.main([*arguments.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("options", "ap"),
    [("", 25), ("--protocol paper", 100), ("--category table", 100), ("--predicted-class any", 100 / 6)],
)
def test_saved_predictions(scores, options, ap):
    result = scores(f"--env scannet --predictions saved {options}")
    assert result["overall"]["ap"] == pytest.approx(ap, abs=0.001)
    assert (result["split"], result["scans"], result["rooms"]) == ("val", 3, 2)


def test_models_score_each_category_at_its_own_cut(scores, models):
    result = scores("--env scannet --model chair table --units cm --per-scan")
    chair, table = result["categories"].values()
    assert (chair["ap"], chair["f1"], table["ap"], table["f1"], result["overall"]["ap"]) == (25, 0, 100, 100, 62.5)
    assert [row["scan"] for row in result["per_scan"][::2]] == NAMES
    assert models[0].calls == [{"min_score": 0, "up": "+z", "units": "cm", "surface": None}] * 3


def test_one_model_against_another_class(scores):
    assert scores("--env scannet --category couch")["categories"]["couch"]["f1"] == 100


def test_table_names_split_and_protocol(capsys):
    assert evaluate.main(["--env", "scannet", "--predictions", "saved"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "saved on scannet, split val (3 scans), protocol strict"
    assert lines[2].split() == ["chair", "3", "6", "25.0", "25.0", "25.0", "50.0", "100.0", "66.7"]
    assert lines[-1] == "3 of the 9 masks of other classes were left out."


def test_own_labels_with_unscored_duplicates(scores, tmp_path):
    write_ply(tmp_path / "own/a.ply", POINTS, fields={"scalar_instance": np.float32(np.repeat([0, -1, -1], 200))})
    np.save("a.npy", [np.isin(np.arange(600), points) for points in (CHAIR, CHAIR, SOFA, TABLE)])
    result = scores("--env folder --data own --predictions a.npy")
    assert (result["overall"]["precision"], result["overall"]["interval"]["ap"]) == (25, None)
    assert "no score" in result["notes"][0] and "1 of the 4 masks repeat" in result["notes"][1]


def test_export_of_an_unlabelled_split(scores):
    result = scores("--env scannet --split test --model chair table --export out")
    assert "overall" not in result
    with zipfile.ZipFile(result["submission"]) as archive:
        lines = [line.split(" ") for line in archive.read("scene0707_00.txt").decode().splitlines()]
        assert [line[1:] for line in lines] == [["5", "0.9"], ["5", "0.5"], ["7", "0.4"]]
        assert archive.namelist() == ["scene0707_00.txt", *(line[0] for line in lines)]
        assert archive.read(lines[1][0]) == b"1\n" * 200 + b"0\n" * 400


def test_scannetpp_export_scores_as_the_model_does(scores, tmp_path):
    folder, lists = tmp_path / "data/scannetpp/val/0a5c", tmp_path / "data/scannetpp/metadata/semantic_benchmark"
    folder.parent.mkdir(parents=True)
    (tmp_path / "data/scannet/val" / NAMES[0]).rename(folder)
    (folder / "segment20.npy").rename(folder / "segment.npy")
    lists.mkdir(parents=True)
    (lists / "top100.txt").write_text("wall\nceiling\nfloor\ndoor\nchair\nsofa\ntable\n")
    (lists / "top100_instance.txt").write_text("door\nchair\nsofa\ntable\n")
    assert scores("--env scannetpp --export out")["overall"]["ap"] == 25
    assert (tmp_path / "out/0a5c.txt").read_text().startswith("predicted_masks/0a5c_000.json 4 0.9\n")
    assert scores("--env scannetpp --predictions out")["overall"]["ap"] == 25


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--env s3dis", "does not exist"),
        ("--env scannet --predictions saved --model chair", "not both"),
        ("--env scannet --predictions saved --split all", "no masks for scene0707_00"),
        ("--env scannet --predictions saved --category sofa", "of class 5, 7"),
        ("--env scannet --split test", "has no labels"),
        ("--env scannet --category piano", "no class 'piano'"),
        ("--env scannet --category bed", "nothing to score"),
        ("--env scannet --model chair table --category sofa", "no model finds 'sofa'"),
        ("--env scannet --export saved", "exists already"),
        ("--env scannet --category wall --export out", "benchmark has no class 'wall'"),
        ("--env simulated --predictions saved", "need --data"),
        ("--env simulated --category piano", "no built-in shapes"),
        ("--env simulated --model object", "evobj simulate uor"),
        ("--env scannet --up sky", "--up"),
        ("--env scannet --predictions saved --units yards", "--units"),
        ("--env scannet --min-score 50", "from 0 to 1"),
        ("--env scannet --predictions saved --min-score nan", "--min-score"),
        ("--env scannet --plot spread.pdf", "PNG"),
        ("--env scannet --plot saved/scene0011_00.txt/a.png", "is a file"),
    ],
)
def test_mistakes_are_explained(capsys, arguments, message):
    assert evaluate.main(arguments.split()) == 1
    assert message in capsys.readouterr().err


def test_predictions_named_as_segment_names_them(scores, tmp_path):
    folder = tmp_path / "data/s3dis/Area_5/office_1"
    folder.mkdir(parents=True)
    for name, array in {
        "coord": POINTS,
        "instance": np.arange(600) // 200,
        "segment": np.repeat([8, 7, 9], 200),
    }.items():
        np.save(folder / f"{name}.npy", array)
    np.save("saved/office_1_coord.npy", np.repeat([0, -1, -1], 200))
    assert scores("--env s3dis --predictions saved")["overall"]["ap"] == 100


def test_simulated_rooms_are_a_fixed_set(scores, monkeypatch):
    room = make_room(Library.load("chair"), (1_000_003, 0), size=(4, 7))
    chairs = [np.flatnonzero(room.instance == k) for k in range(room.instance.max() + 1)]
    truth = SimpleNamespace(
        instance=room.instance,
        score=np.ones(len(chairs)),
        mask_points=np.concatenate(chairs),
        mask_offsets=np.cumsum([0, *map(len, chairs)]),
        category=("chair",) * len(chairs),
    )
    monkeypatch.setattr(evaluate, "SIMULATED_ROOMS", 1)
    monkeypatch.setattr(StandIn, "segment", lambda *_, **__: truth)
    result = scores("--env simulated")
    assert (result["split"], result["overall"]["ap"], result["overall"]["f1"]) == ("fixed", 100, 100)


def test_partitions_are_read_at_the_min_score(scores):
    for options, cover in (("", 0), ("--min-score 0.5", 1)):
        result = scores(f"--env scannet --per-scan {options}")
        assert result["overall"]["sc"] == result["per_scan"][0]["msc"] == cover
        assert result["categories"]["chair"]["interval"]["sc"] == [cover, cover]
    assert result["overall"]["ari"] == pytest.approx(4 / 7, abs=0.01)


def test_a_scene_model_gets_its_partition_scores_and_plot(tmp_path, monkeypatch, capsys):
    """The objects are too small for AP. The model finds both in one scene, and one and a part in the other."""
    for name, sizes in (("a", [50, 50, 500]), ("b", [50, 80, 470])):
        write_ply(tmp_path / f"own/{name}.ply", POINTS, fields={"scalar_instance": np.repeat([0, 1, -1], sizes)})
    found = SimpleNamespace(
        instance=np.zeros(600),
        score=np.array([0.9, 0.5, 0.4]),
        mask_points=np.arange(150),
        mask_offsets=np.arange(4) * 50,
        category=("object",) * 3,
    )
    monkeypatch.setattr(StandIn, "segment", lambda *_, **__: found)
    command = ["--env", "folder", "--data", "own", "--model", "object"]
    assert evaluate.main(command) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    means = rows[rows.index(["ARI", "SC", "mSC"]) + 1]
    assert means[2:] == [f"{(1 + 100 / 130) / 2:.3f}", f"{(3 + 50 / 80) / 4:.3f}"]
    assert evaluate.main([*command, "--plot", "plots/spread.png"]) == 0
    with Image.open("plots/spread.png") as picture:
        assert len(picture.getcolors(10_000)) > 20


@pytest.mark.parametrize(("options", "shown"), [([], False), (["--partition"], True)])
def test_other_models_show_partitions_on_request(capsys, options, shown):
    assert evaluate.main(["--env", "scannet", "--per-scan", *options]) == 0
    assert ("mSC" in capsys.readouterr().out) == shown
