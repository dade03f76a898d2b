import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_env_sb3

from evobj import UserError
from evobj.envs.rules import CHANNELS, MAX_STEPS, SIDE, Rules
from evobj.settings import RewardSettings
from evobj.simulate.crops import ball

NAME, STAY = "evobj/Discovery-v0", [SIDE * SIDE // 2, 0]


@pytest.fixture(scope="module")
def rules(furnished):
    return Rules.load([room.points for room in furnished[:2]], up="z", units="m", device="cpu")


def greedy(observation):
    """Go to the likeliest proposed centre that is neither found nor tried."""
    plan = observation["map"].reshape(CHANNELS, -1)
    return np.array([np.argmax(plan[-3] * (1 - plan[-2]) * (1 - plan[-1])), 0])


def test_both_checkers_pass_without_warnings():
    env = gymnasium.make(NAME, render_mode="rgb_array")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        check_env(env.unwrapped)
        check_env_sb3(env)
    env.reset(seed=0)
    picture = env.render()
    assert picture.shape == (600, 800, 3) and picture.dtype == np.uint8 and picture.std() > 10


def test_accepted_masks_are_chairs_and_pay_in_full_once(rules, furnished):
    env, paid = gymnasium.make(NAME, rules=rules), []
    observation, _ = env.reset(seed=1, options={"scan": 0})
    for _ in range(30):
        observation, reward, ended, truncated, info = env.step(greedy(observation))
        assert not truncated and reward == (10 if info["new"] else 1 if info["is_success"] else -1)
        if info["new"]:
            paid.append(np.bincount(furnished[0].instance[info["mask"]] + 1).argmax() - 1)
            assert ended and (paid[-1] < 0 or (furnished[0].instance[info["mask"]] == paid[-1]).mean() > 0.7)
            assert env.step(STAY)[1] == 1  # the same crop again
        if ended:
            observation, _ = env.reset()
    chairs = [number for number in paid if number >= 0]  # the faintest proposals are look-alikes, and one may pass
    assert len(chairs) == len(set(chairs)) >= max(3, len(paid) - 1)
    assert env.reset()[0]["state"][3] > 0 == env.reset(seed=1)[0]["state"][3]


@pytest.mark.parametrize("points", [np.zeros((1, 3)), np.array([[0, 0, 0], [4.0, 4, 0]])])
def test_an_empty_crop_is_a_failed_step_and_running_out_terminates(points):
    env = gymnasium.make(NAME, scans=points, up="z", units="m")
    env.reset(seed=0)
    steps = [env.step(STAY) for _ in range(MAX_STEPS)]
    assert [step[1:4] for step in steps] == [(-1, False, False)] * (MAX_STEPS - 1) + [(-1, True, False)]
    assert {step[4]["outcome"] for step in steps} == {"empty"}
    with pytest.raises(ValueError, match="an action is"):
        env.step([SIDE * SIDE, 0])


def test_a_batch_of_one_plays_like_the_single_environment(rules):
    single = gymnasium.make(NAME, rules=rules)
    batched = gymnasium.make_vec(NAME, 1, rules=Rules(rules.sites, rules.judge))
    observation, batch = single.reset(seed=3)[0], batched.reset(seed=3)[0]
    for _ in range(20):
        assert all(np.array_equal(observation[key], batch[key][0]) for key in observation)
        batch, rewards, ended, _, infos = batched.step(greedy(observation)[None])
        observation, reward, done, _, info = single.step(greedy(observation))
        assert (reward, done, info["mask"]) == (rewards[0], ended[0], infos["mask"][0])
        if done:
            assert np.array_equal(infos["final_obs"][0]["map"], observation["map"])
            observation = single.reset()[0]


def test_crops_are_cylinders_and_score_the_same_in_a_batch(rules):
    site, rng = rules.sites[0], np.random.default_rng(0)
    centres = site.points[rng.choice(np.flatnonzero(site.belief > 0.5), 8), :2]
    cuts = [site.crop(xy, 0.75) for xy in centres]
    assert all(
        np.array_equal(cut[0], np.flatnonzero(ball(site.points[:, :2], xy, 0.75)))
        for cut, xy in zip(cuts, centres, strict=True)
    )
    together = rules.judge.assess([points for _, points in cuts])
    for (_, points), verdict in zip(cuts, together, strict=True):
        (alone,) = rules.judge.assess([points])
        assert np.allclose(alone.chance, verdict.chance, atol=1e-4) and alone.error == pytest.approx(
            verdict.error, rel=0.02
        )


def test_the_error_is_lower_for_a_chair_than_for_its_fragment_or_its_surroundings(rules, furnished):
    cases = []
    for room in furnished:
        for k in np.flatnonzero(np.bincount(room.instance + 1)[1:] > 400):
            centre = np.append(room.points[room.instance == k, :2].mean(0), 0).astype(np.float32)
            near = ball(room.points[:, :2], centre[:2], 0.8) & (room.points[:, 2] < 1.4)
            cases.append((room.points[near] - centre, room.instance[near] == k))
    crops = [points for points, _ in cases]
    masks = [[mask for _, mask in cases], [mask & (p[:, 0] > 0) for p, mask in cases], [p[:, 2] > -1 for p in crops]]
    whole, half, everything = (rules.judge.errors(crops, kind)["observed"] for kind in masks)
    assert (whole < half).mean() > 0.8 and (whole < everything).mean() > 0.8
    assert np.median(whole) < rules.judge.threshold < np.median(everything)


def test_reward_settings_reach_the_rules(furnished):
    strict = Rules.load(furnished[0].points, reward=RewardSettings("paper", 1e-4, superpoints=True))
    env = gymnasium.make(NAME, rules=strict)
    outcomes = [env.step(greedy(env.reset(seed=seed)[0]))[4]["outcome"] for seed in range(4)]
    assert "error too high" in outcomes and "accepted" not in outcomes
    strict.judge.threshold = 1.0
    assert any(env.step(greedy(env.reset(seed=seed)[0]))[4]["mask"] for seed in range(4))
    patches = strict.sites[0].patches
    (mask, *_) = [
        mask for seed in range(4) if env.step(greedy(env.reset(seed=seed)[0])) for mask in strict.history[0].masks
    ]
    assert np.isin(patches, patches[mask]).sum() == len(mask)
    with pytest.raises(UserError, match="scans is empty"):
        gymnasium.make(NAME, scans=[])
