"""ARI, SC and mSC, against worked cases and brute force."""

from itertools import combinations

import numpy as np
import pytest

from evobj.metrics.labels import Labels
from evobj.metrics.partition import compare, compare_masks, mean_with_interval

TRUTH = np.array([-1, -1, -1, -1, 0, 0, 0, 0, 1, 1])


def slow(truth, found):
    pairs = [(truth[i] == truth[j], found[i] == found[j]) for i, j in combinations(range(len(truth)), 2)]
    a, b, c, d = (pairs.count(kind) for kind in [(True, True), (True, False), (False, True), (False, False)])
    foreground = [i for i in range(len(truth)) if truth[i] >= 0]
    objects, guesses = ([{i for i in foreground if ids[i] == k} for k in set(ids) - {-1}] for ids in (truth, found))
    best = [max((len(one & guess) / len(one | guess) for guess in guesses), default=0) for one in objects]
    ari = 2 * (a * d - b * c) / ((a + b) * (b + d) + (a + c) * (c + d))
    return ari, np.average(best, weights=[*map(len, objects)]), np.mean(best)


# Of the 45 pairs, the truth joins 6 + 6 + 1 = 13.
@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([-1, -2, -1, -7, 9, 9, 9, 9, 4, 4], (1, 1, 1)),
        ([-1, -1, -1, -1, 0, 0, 0, 0, 0, 0], ((13 - 13 * 21 / 45) / (17 - 13 * 21 / 45), 5 / 9, 1 / 2)),
        ([-1, -1, -1, -1, 0, 0, 2, 2, 1, 1], ((9 - 13 * 9 / 45) / (11 - 13 * 9 / 45), 2 / 3, 3 / 4)),
        ([-1, -1, -1, 0, 0, 0, 0, 0, 1, 1], ((10 - 13 * 14 / 45) / (13.5 - 13 * 14 / 45), 1, 1)),
        ([-1, -1, -1, -1, 0, 0, 0, 0, -1, -1], ((13 - 13 * 21 / 45) / (17 - 13 * 21 / 45), 2 / 3, 1 / 2)),
        ([-1] * 10, (0, 0, 0)),
    ],
    ids=["renamed", "merged", "split", "spilt on the floor", "one missed", "none found"],
)
def test_worked_cases(found, expected):
    assert compare(TRUTH, np.array(found)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_against_counting_every_pair(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice([-1, 0, 2, 5][seed % 2 :], 60)
    found = np.where(rng.random(60) < seed / 7, rng.integers(-1, 7, 60), truth)
    assert compare(truth, found) == pytest.approx(slow(truth.tolist(), found.tolist()))


def test_degenerate_and_large_scans():
    assert np.isnan(compare(np.full(4, -1), np.arange(4))).all()
    for ids in (np.zeros(1, int), np.zeros(5, int), np.arange(5)):
        assert compare(ids, ids) == (1, 1, 1)
    index = np.arange(400_000, dtype=np.int32)
    assert compare(index % 2, index // 200_000) == pytest.approx((0, 1 / 3, 1 / 3), abs=1e-5)
    with pytest.raises(ValueError, match="label vectors"):
        compare(TRUTH, TRUTH[1:])


def test_masks_are_cut_at_the_score_and_the_surer_takes_a_shared_point():
    masks, scores = [np.arange(4, 10), np.arange(8, 10), np.arange(2)], np.array([0.6, 0.9, 0.1])
    labels = Labels.from_instances(TRUTH)
    assert compare_masks(masks, scores, labels, "object", 0.5) == (1, 1, 1)
    assert compare_masks(masks, scores, labels, "object", 0).ari < 1
    assert compare_masks(masks, scores, labels, "object", 0.7).msc == 0.5


def test_unlabelled_points_are_left_out_and_other_classes_are_background():
    labels = Labels(10, [np.arange(4), np.arange(4, 8)], ["chair", "wall"])
    assert compare_masks([np.r_[0:4, 8, 9]], None, labels, "chair", 0) == (1, 1, 1)
    assert compare_masks([np.arange(6)], None, labels, "chair", 0).ari < 0.5


def test_the_interval_is_that_of_a_mean_over_rooms():
    scores = np.random.default_rng(0).normal(0.8, 0.1, (400, 3))
    mean, low, high = mean_with_interval(np.r_[scores, np.full((5, 3), np.nan)])
    assert mean == pytest.approx(scores.mean(0))
    assert np.subtract(high, low) == pytest.approx(2 * 1.96 * scores.std(0) / 20, rel=0.12)
    twice = mean_with_interval(scores.repeat(2, 0), [str(i // 2) for i in range(800)])
    np.testing.assert_allclose(twice, mean_with_interval(scores))
    assert np.isnan(mean_with_interval(scores[:1])[1:]).all() and np.isnan(mean_with_interval([])).all()


def test_categories_weigh_alike():
    assert mean_with_interval(np.array([[1] * 3, [0] * 3, [0] * 3]), None, ["a", "b", "b"])[0] == (0.5, 0.5, 0.5)
