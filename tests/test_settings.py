import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from evobj import UserError
from evobj.checkpoints import load_checkpoint, save_checkpoint
from evobj.settings import RECIPES, Settings, load_recipe, plain, updated


@pytest.mark.parametrize("name", sorted(path.stem for path in RECIPES.glob("*.toml")))
def test_shipped_recipes_load_from_anywhere_and_round_trip(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = load_recipe(name)
    assert settings == load_recipe(f"configs/{name}.toml") == updated(Settings(), plain(settings)) != Settings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[discovery]\nepoch = 3", "unknown setting discovery.epoch"),
        ("[reward]\nsuperpoints = 'False'", "must be bool"),
        ("[reward]\nrule = 'mine'", "one of observed, paper"),
        ("[segment]\nsteps = 0", r"\[segment\] steps and batch"),
        ("[segment]\nlearning_rate = nan", "finite"),
        ("[segmenter]\nwidths = [16]", "one entry a level"),
        ("segment = 3", "must be a table"),
        ("[segment", "line 1|end of document"),
    ],
)
def test_a_bad_recipe_is_explained(text, message, tmp_path):
    (tmp_path / "bad.toml").write_text(text, encoding="utf-8-sig")
    with pytest.raises(UserError, match=message):
        load_recipe(str(tmp_path / "bad.toml"))


def test_checkpoints_keep_types_and_refuse_other_files(tmp_path):
    path, plain_data = tmp_path / "c", {3: (1.5, None), "tensor": ["a", True], "inf": float("inf")}
    save_checkpoint(path, {"plain": plain_data, "t": torch.arange(6).view(2, 3).T, "a": np.float16([1, 2])})
    state = load_checkpoint(path)
    assert (
        state["plain"] == plain_data
        and state["t"].tolist() == [[0, 3], [1, 4], [2, 5]]
        and state["a"].dtype == np.float16
    )
    with pytest.raises(TypeError):
        save_checkpoint(path, {"code": print})
    assert load_checkpoint(path)["plain"] == plain_data
    save_file({}, path, {"format": "evobj-checkpoint", "version": "99"})
    with pytest.raises(UserError, match="Upgrade"):
        load_checkpoint(path)
    path.write_bytes(b"junk")
    with pytest.raises(UserError, match="damaged"):
        load_checkpoint(path)
