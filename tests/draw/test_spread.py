"""The plot of scores over scenes."""

import numpy as np
from PIL import Image

from evobj.draw.colors import object_colors
from evobj.draw.spread import write_spread


def test_scenes_are_sorted_and_those_without_a_score_are_left_out(tmp_path):
    scores = np.array([[0.9], [np.nan], [0.3], [0.6]])
    write_spread(tmp_path / "a.png", ["SC"], {"model": scores, "unscored": np.full((2, 1), np.nan)})
    on_curve = (np.asarray(Image.open(tmp_path / "a.png")) == object_colors(0)).all(2)
    low, middle, high = (on_curve[:, column].argmax() for column in (100, 220, 340))
    assert low - middle == middle - high > 50
