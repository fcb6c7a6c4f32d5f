"""Ids under a simulated detector, with its noise, drop-outs, ghosts and doubles."""

import numpy as np
import pytest

from bonecast import BonecastError
from bonecast.scene.skeleton import MIRROR
from bonecast.tracking.tracks import MAX_TRACKS
from tests.helpers.scripted import scripted
from tests.helpers.walkers import STANDING, detected


def at(x, z=0.0, **options):
    return detected(STANDING + np.array([x, 0, z]), **options)


def ids(frames, fps=30):
    tracker = scripted()
    return [[b.id for b in tracker.show(found, n / fps)] for n, found in enumerate(frames)]


def crossing(rng, people, fps):
    """For each frame, the people detected and their skeletons. The one behind is hidden."""
    times = np.arange(-1.5, 1.5, 1 / fps)[:, None, None]
    while True:
        velocities = rng.uniform((0.7, 0, -0.3), (1.4, 0, 0.3), (people, 3))
        velocities[1::2, 0] *= -1
        middles = np.zeros((people, 3))
        middles[:, 0], middles[:, 2] = (
            np.linspace(-0.6, 0.6, people),
            0.65 * rng.permutation(people),
        )
        spots = middles + rng.normal(0, (0.1, 0, 0.1), (people, 3)) + velocities * times
        spots += rng.normal(0, (0.15, 0, 0.15), (people, 3)) * times**2 / 2
        gaps = np.linalg.norm(spots[:, :, None] - spots[:, None], axis=3) + np.eye(people)
        across = spots[:, :, None, 0] - spots[:, None, :, 0]
        hidden = ((np.abs(across) < 0.3) & (spots[:, :, None, 2] > spots[:, None, :, 2])).any(
            axis=2
        )
        if gaps.min() > 0.45 and hidden.sum(axis=0).max() <= fps:
            break
    bodies = (STANDING - STANDING[0]) * rng.normal(1, 0.04, (people, 1, 1)) + STANDING[0]
    for spot, unseen in zip(spots, hidden | (rng.random(hidden.shape) < 0.04), strict=True):
        found = []
        for person in rng.permutation(np.flatnonzero(~unseen)):
            pose = bodies[person] + spot[person] + rng.normal(0, 0.025, 3)
            pose += rng.normal(0, 0.02, (20, 3))
            found.append((person, detected(pose[MIRROR] if rng.random() < 0.05 else pose)))
        if rng.random() < 0.05:
            found.append((None, at(*rng.uniform(-2, 2, 2), log_odds=1, confidence=0.3)))
        yield found


@pytest.mark.parametrize("fps", [10, 30])
def test_ids_survive_crossings(fps):
    rng, kept = np.random.default_rng(fps), []
    for run in range(100):
        tracker, pairs, people = scripted(smoothing=0), set(), 2 + run % 3
        for frame, found in enumerate(crossing(rng, people, fps)):
            who = {skeleton["positions"][0, 0, 0]: person for person, skeleton in found}
            bodies = tracker.show([skeleton for _, skeleton in found], frame / fps)
            pairs |= {(who[body.positions[0, 0]], body.id) for body in bodies}
        pairs = [pair for pair in pairs if pair[0] is not None]
        kept.append(len(pairs) == len({id_ for _, id_ in pairs}) == people)
    assert np.mean(kept) >= 0.98


@pytest.mark.parametrize(
    ("seconds", "aside", "size", "wanted"),
    [(1, 1, 1, 0), (2, 2, 1, 0), (4.8, -1, 1.03, 0), (5.2, 0, 1, 1), (3, 0, 0.85, 1), (2, 6, 1, 1)],
)
def test_somebody_who_returns_in_time_with_the_same_build_keeps_their_id(
    seconds, aside, size, wanted
):
    walk, back = [[at(frame / 30)] for frame in range(15)], STANDING + np.array([0.5 + aside, 0, 0])
    returned = detected(back[0] + size * (back - back[0]))
    assert ids(walk + [[]] * int(30 * seconds) + [[returned]] * 3)[-1] == [wanted]


def test_only_a_doubtful_newcomer_waits():
    doubtful = at(1.5, log_odds=1.5)
    assert ids([[at(0), doubtful]]) == [[0, 1]]
    assert ids([[at(0)], [at(0), at(1.5)]]) == [[0], [0, 1]]
    assert ids([[at(0)]] + [[at(0), doubtful]] * 3) == [[0], [0], [0], [0, 1]]


def test_a_flickering_ghost_never_shows_nor_uses_up_an_id():
    frames = [[at(0)], [at(0), at(1.5, log_odds=3)]] * 10 + [[at(0), at(-2)]]
    assert ids(frames) == [[0]] * 20 + [[0, 1]]


def test_a_double_is_no_second_person_but_a_close_friend_is():
    double = at(0)
    double["positions"][0, :8, 1] += 0.5  # another trunk, on the same legs
    assert ids([[at(0)]] + [[at(0), double]] * 9)[-1] == [0]
    assert ids([[at(0)]] + [[at(0.45), at(0)]] * 3)[-1] == [0, 1]


def test_evidence_against_somebody_ends_their_body_but_not_their_id():
    sure, faint = [at(0)], [at(0, log_odds=-1.5, confidence=0.12)]
    shown = ids([sure] * 5 + [faint] * 15 + [sure] * 2)
    assert shown[5:10] == [[0]] * 5 and shown[15:20] == [[]] * 5 and shown[-1] == [0]


@pytest.mark.parametrize("fps", [30, 120])
def test_evidence_grows_with_time_and_not_with_the_frame_rate(fps):
    shown = ids([[]] + [[at(0, log_odds=0.6)]] * fps, fps)
    assert shown.index([0]) / fps == pytest.approx(0.22, abs=0.03)


def test_a_source_that_seldom_looks_can_refute_one_that_always_does():
    tracker = scripted()
    second = tracker.script(source=1)
    assert all(tracker.show([at(0, log_odds=5)], n / 30) for n in range(30))
    second.people, second.miss = [], -9.0
    shown = [len(tracker.show([at(0, log_odds=5)], n / 30)) for n in range(30, 90)]
    assert shown[0] == 1 and not any(shown[5:])
    second.people = [at(0)]
    assert [body.id for body in tracker.show([at(0, log_odds=5)], 3.0)] == [0]


def test_somebody_far_from_where_a_person_vanished_is_somebody_else():
    assert ids([[at(0)]] * 5 + [[at(2)]])[-1] == [1]


def test_more_people_than_slots_get_ids_of_their_own():
    frames = [[at(3 * n + 20 * frame) for n in range(6)] for frame in range(MAX_TRACKS // 2)]
    assert sum(ids(frames), []) == list(range(3 * MAX_TRACKS))  # noqa: RUF017


def test_twenty_people_keep_their_ids_in_any_order():
    rng = np.random.default_rng(0)
    frames = [[at(n % 5 + t / 30, n / 5) for n in rng.permutation(20)] for t in range(20)]
    assert ids(frames) == [list(range(20))] * 20


def test_frames_without_times_give_their_own_skeletons():
    tracker = scripted()
    for x in (0, 0.1, 0.2):
        (body,) = tracker.show([at(x, log_odds=1.5)], 0.0)
        assert body.id == 0 and not body.velocities.any()
        np.testing.assert_array_equal(body.positions, at(x)["positions"][0])


def test_backward_time_needs_a_reset():
    tracker = scripted()
    tracker.show([at(0), at(1)], 5.0)
    with pytest.raises(BonecastError, match="reset"):
        tracker.show([at(1)], 4.0)
    assert tracker.show([at(1)], 5.1)[0].id == 1
    tracker.reset()
    assert tracker.show([at(1)], 4.0)[0].id == 0


def test_a_sudden_fast_move_keeps_the_id():
    heights = np.cumsum([0.0] * 20 + [-0.07] * 8 + [0.08] * 14)  # a squat and a jump
    assert ids([[detected(STANDING - (0, up, 0))] for up in heights])[-1] == [0]
