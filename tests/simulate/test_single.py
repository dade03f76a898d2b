"""Single objects, against sections 5.1 and 5.2 of EvObj's supplement."""

import numpy as np
from scipy.spatial import KDTree

from evobj.simulate.single import make_single


def test_a_single_object_is_partly_seen_between_a_floor_and_a_wall(chair_library):
    hidden = {}
    for views in ((1, 1), (6, 6)):
        for seed in range(4):
            room = make_single(chair_library, (seed,), views)
            own, rest, (whole,) = room.points[room.instance == 0], room.points[room.instance < 0], room.shapes
            assert KDTree(whole).query(own)[0].mean() < 0.04
            assert ((rest[:, 2] == 0) | (rest[:, 1] == rest[:, 1].max())).all() and rest[:, 2].max() > 0.4
            assert own[:, 1].max() <= rest[:, 1].max() + 1e-3
            hidden.setdefault(views, []).append(np.mean(KDTree(own).query(whole)[0] > 0.04))
    assert np.mean(hidden[1, 1]) > 1.5 * np.mean(hidden[6, 6]) > 0
