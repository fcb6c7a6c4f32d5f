import numpy as np
import pytest

from bonecast.evaluation.identities import Comparison, IdentityScores


def figures(*clips):
    scores = IdentityScores()
    for clip in clips:
        scores.add(clip)
    return scores.figures()


def random_clip(rng):
    """Four people and six ids that come and go. Each id mostly follows one person."""
    likeness, clip = rng.random((4, 6)) ** 3, []
    for _ in range(rng.integers(1, 40)):
        people, ids = (rng.permutation(count)[: rng.integers(count + 1)] for count in (4, 6))
        similarity = (likeness + rng.normal(0, 0.25, (4, 6))).clip(0, 0.99)
        similarity *= rng.uniform(0.99, 1, (4, 6))  # since ties may be broken either way
        clip.append(Comparison(people, ids, similarity[np.ix_(people, ids)]))
    return clip


def test_an_id_that_changes_halfway():
    clip = [Comparison([7], [frame // 5], np.ones((1, 1))) for frame in range(10)]
    assert figures(clip) == {
        "hota": round(0.5**0.5, 3),
        "detection_accuracy": 1,
        "association_accuracy": 0.5,
        "idf1": 0.5,
    }


def test_nobody_found_scores_nothing_and_nobody_labelled_has_no_score():
    assert set(figures([Comparison([0], [], np.zeros((1, 0)))]).values()) == {0}
    assert figures([Comparison([], [0], np.zeros((0, 1)))], []) == {}


@pytest.mark.trackeval
@pytest.mark.parametrize("seed", range(20))
def test_the_figures_are_those_of_trackeval(seed):
    from trackeval.metrics import HOTA, Identity

    rng = np.random.default_rng(seed)
    clips, theirs = [random_clip(rng) for _ in range(3)], {}
    for metric in (HOTA(), Identity({"PRINT_CONFIG": False})):
        results = {}
        for n, clip in enumerate(clips):
            people, ids, similarities = zip(*clip, strict=True)
            sequence = {"gt_ids": people, "tracker_ids": ids, "similarity_scores": similarities}
            sequence |= {"num_gt_ids": 4, "num_gt_dets": sum(map(len, people))}
            sequence |= {"num_tracker_ids": 6, "num_tracker_dets": sum(map(len, ids))}
            results[n] = metric.eval_sequence(sequence)
        theirs |= metric.combine_sequences(results)
    wanted = [np.mean(theirs[name]) for name in ("HOTA", "DetA", "AssA", "IDF1")]
    assert list(figures(*clips).values()) == pytest.approx(wanted, abs=0.00051)
