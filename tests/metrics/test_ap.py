"""AP against cases worked out from the benchmark's rules, and against a slow reference."""

import math

import numpy as np
import pytest

from evobj.errors import UserError
from evobj.metrics.ap import gain_interval, interval, match_scan, summarize
from evobj.metrics.classes import SCANNET20
from evobj.metrics.labels import Labels

span = np.arange
CHAIR, OTHER_CHAIR, SOFA, WALL, LAMP, UNLABELLED = (span(200 * k, 200 * k + 200) for k in range(6))
ROOM = Labels(1200, [CHAIR, OTHER_CHAIR, SOFA, WALL, LAMP], ["chair", "chair", "sofa", "wall", ""], known=SCANNET20)
ONE_CHAIR = Labels.from_instances(np.repeat([7, -1], [200, 1000]))


def score(masks, scores=None, labels=ROOM, protocol="strict", **options):
    return summarize([match_scan(masks, scores, labels, "chair", protocol)], **options)


def test_perfect_and_absent_predictions():
    assert score([CHAIR, OTHER_CHAIR], [0.9, 0.1]) == (100,) * 6
    assert score([]) == (0,) * 6


def test_curve_is_integrated_without_an_envelope():
    # (recall, precision): (0, 1), (1/2, 1), (1/2, 1/2), (1, 2/3), with weights 1/4 each.
    assert score([CHAIR, SOFA, OTHER_CHAIR], [0.9, 0.8, 0.7]).ap == pytest.approx(100 * (1 + 1 + 1 / 2 + 2 / 3) / 4)


def test_tied_scores_make_one_point():
    # (0, 1) and (1, 2/3), whatever the order.
    assert score([SOFA, CHAIR, OTHER_CHAIR]).ap == score([CHAIR, OTHER_CHAIR, SOFA]).ap == pytest.approx(250 / 3)


@pytest.mark.parametrize(("size", "passed"), [(100, 0), (101, 1), (120, 2), (121, 3), (180, 8), (181, 9)])
def test_iou_must_exceed_each_of_nine_thresholds(size, passed):
    result = score([CHAIR[:size]], labels=ONE_CHAIR)
    assert (result.ap, result.ap25) == pytest.approx((100 * passed / 9, 100))


def test_a_second_match_is_a_false_positive():
    result = score([CHAIR, CHAIR[:190]], [0.2, 0.9], ONE_CHAIR)
    assert (result.ap, result.precision, result.recall) == (100, 50, 100)


@pytest.mark.parametrize(
    ("protocol", "counted"),
    [("strict", [True, True, True, False]), ("scannet", [True] + [False] * 3), ("paper", [False] * 4)],
)
def test_protocols_differ_in_what_is_void(protocol, counted):
    for mistake, wrong in zip([SOFA, WALL, LAMP, UNLABELLED], counted, strict=True):
        # A sure mistake gives (0, 1), (0, 0), (1, 2/3).
        assert score([mistake, CHAIR, OTHER_CHAIR], [1, 0.5, 0.5], protocol=protocol).ap == pytest.approx(
            100 / 3 if wrong else 100
        )


def test_void_points_count_in_the_union():
    result = score([np.r_[CHAIR, UNLABELLED[:100]], OTHER_CHAIR], protocol="paper")
    # IoU 2/3 passes four thresholds. At the other five the curve is (0, 1), (1/2, 1/2).
    assert result.ap == pytest.approx((4 * 100 + 5 * 37.5) / 9)


@pytest.mark.parametrize(("protocol", "precision"), [("strict", 50), ("scannet", 50), ("paper", 100)])
def test_background_of_a_bare_vector_is_not_void(protocol, precision):
    assert score([CHAIR, WALL], labels=ONE_CHAIR, protocol=protocol).precision == precision


def test_small_predictions_and_small_targets_are_dropped():
    labels = Labels.from_instances(np.repeat([0, 1, -1], [200, 99, 500]))
    assert score([CHAIR, span(200, 310), span(600, 699)], labels=labels)[3:] == (100, 100, 100)


def test_min_score_moves_f1_and_not_ap():
    masks, scores = [CHAIR, SOFA, OTHER_CHAIR], [0.9, 0.8, 0.7]
    assert score(masks, scores, min_score=0.8)[3:] == (50, 50, 50)
    assert score(masks, scores, min_score=0.8).ap == score(masks, scores).ap


def test_categories_are_averaged_where_they_have_targets():
    matches = [match_scan([CHAIR, OTHER_CHAIR], None, ROOM, name) for name in ("chair", "Couch", "table")]
    assert [summarize([scan]).ap for scan in matches[:2]] == [100, 0]
    assert math.isnan(summarize(matches[2:]).ap)
    assert summarize(matches).ap == 50


def test_unknown_category_lists_the_classes():
    with pytest.raises(UserError, match=r"no class 'piano'.*bathtub, bed"):
        match_scan([], None, ROOM, "piano")


def reference_ap(scans, threshold):
    """The benchmark's rules with sets and loops. A scan is its scored masks, true masks and void points."""
    outcomes, total = [], 0
    for predictions, truths, void in scans:
        predictions = sorted((pair for pair in predictions if len(pair[1]) >= 100), key=lambda pair: -pair[0])
        ignorable = void.union(*(truth for truth in truths if len(truth) < 100))
        used, matched = set(), set()
        for truth in (truth for truth in truths if len(truth) >= 100):
            total += 1
            close = [k for k, (_, mask) in enumerate(predictions) if len(mask & truth) / len(mask | truth) > threshold]
            matched.update(close)
            for rank, k in enumerate([k for k in close if k not in used]):
                outcomes.append((predictions[k][0], rank == 0))
                used.update([k] * (rank == 0))
        for k, (value, mask) in enumerate(predictions):
            if k not in matched and len(mask & ignorable) / len(mask) <= threshold:
                outcomes.append((value, False))
    curve = [(0, 1)]
    for cut in sorted({value for value, _ in outcomes}, reverse=True):
        kept = [right for value, right in outcomes if value >= cut]
        curve.append((sum(kept) / total, sum(kept) / len(kept)))
    recalls = [0, *(recall for recall, _ in curve), curve[-1][0]]
    return 100 * sum(precision * (recalls[i + 2] - recalls[i]) / 2 for i, (_, precision) in enumerate(curve))


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_the_slow_reference(seed):
    rng, protocol = np.random.default_rng(seed), ("strict", "scannet", "paper")[seed % 3]
    counted = {"strict": ("chair", "sofa", "wall"), "scannet": ("chair", "sofa"), "paper": ("chair",)}[protocol]
    matches, scans = [], []
    for _ in range(4):
        ends = rng.integers(60, 260, 10).cumsum()
        parts = np.split(span(ends[-1]), ends[:-1])
        classes = rng.choice(["chair", "chair", "chair", "sofa", "wall"], 9).tolist()
        masks = [
            span(max(part[0] + rng.integers(-60, 40), 0), min(part[-1] + rng.choice([-20, 1, 15, 200]), ends[-1]))
            for part in (parts[k] for k in rng.integers(10, size=16))
        ]
        scores = rng.integers(8, size=16) / 8
        matches.append(match_scan(masks, scores, Labels(ends[-1], parts[:9], classes), "chair", protocol))
        named = list(zip(map(set, parts), [*classes, None], strict=True))
        void = set().union(*(part for part, name in named if name not in counted))
        scans.append(
            (list(zip(scores, map(set, masks), strict=True)), [p for p, name in named if name == "chair"], void)
        )
    expected = [reference_ap(scans, threshold / 100) for threshold in (25, *range(50, 95, 5))]
    assert summarize(matches)[:3] == pytest.approx((np.mean(expected[1:]), expected[1], expected[0]))


def rooms(count, copies=1):
    """Every other room's chair is found, so that AP is the share of such rooms in a sample."""
    instance = np.repeat([0, -1], 200)
    labels = [Labels.from_instances(instance, f"room {i}") for i in range(count)]
    return [match_scan([CHAIR] * (i % 2), None, labels[i]) for i in range(count) for _ in range(copies)]


def test_interval_is_the_binomial_one_and_repeats():
    low, high = interval(rooms(100))
    assert (low.ap, high.ap) == pytest.approx((40, 60), abs=1.5)
    assert interval(rooms(100)) == (low, high)


def test_a_gain_is_paired():
    before = rooms(100)
    assert [end.ap for end in gain_interval(before, before)] == [0, 0]
    low, high = gain_interval(before, [before[1]] * 20 + before[20:])  # ten more chairs are found
    assert (low.ap, high.ap) == pytest.approx((4.5, 16), abs=1.5)


def test_rescans_of_a_room_do_not_narrow_the_interval():
    assert interval(rooms(10, copies=3), resamples=200) == interval(rooms(10), resamples=200)
    assert math.isnan(interval(rooms(1, copies=3))[0].ap)
