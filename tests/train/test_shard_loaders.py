import weakref
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast import BonecastError
from bonecast.system.files import read_arrays
from bonecast.train.shard_loaders import FreshShards, StoredShards, growing_rounds, sliding_rounds
from tests.helpers.short_training import SHORT, InlineBackend, train_briefly, weights


def fresh(backend, count, epochs, passes):
    return FreshShards(
        backend, lambda _, seed: np.array(seed), (7,), sliding_rounds(count, epochs, passes)
    )


@given(st.integers(2, 900), st.integers(1, 30), st.sampled_from([1, 8]))
def test_fresh_rounds_match_stored_ones_in_size_and_repeat_only_as_asked(count, epochs, passes):
    loader, stored = fresh(None, count, epochs, passes), StoredShards([0] * count, None, epochs, 0)
    assert len(loader.rounds) == len(stored.rounds) and loader.held_out == stored.held_out
    assert set(map(len, loader.rounds)) == {max(map(len, stored.rounds))}
    visits = Counter(n for numbers in loader.rounds for n in numbers)
    assert not visits.keys() & set(loader.held_out)
    assert max(visits.values()) == min(passes, epochs)
    between = range(loader.rounds[0][-1] + 1, loader.rounds[-1][0])
    assert all(visits[n] == min(passes, epochs) for n in between)


@given(st.integers(2, 900), st.integers(1, 30), st.integers(2, 1000))
def test_growing_rounds_take_the_latest_shards_for_about_as_long_as_asked(count, epochs, window):
    rounds, held_out = growing_rounds(count, epochs, window), fresh(None, count, 1, 1).held_out
    assert rounds[0].start == held_out.stop and rounds[-1].stop <= count
    assert all(0 < len(r) == min(r.stop - held_out.stop, window) for r in rounds)
    assert [r.stop for r in rounds] == sorted(r.stop for r in rounds)
    unrendered = count - rounds[0].stop  # when the fit starts
    assert abs(sum(map(len, rounds)) - epochs * unrendered) <= epochs + len(rounds[-1])


@pytest.mark.parametrize(("passes", "first"), [(1, 0), (8, 0), (8, 11), (8, 40)])
def test_rounds_come_as_their_shards_do_and_old_ones_are_dropped(passes, first):
    backend, alive = InlineBackend(is_unordered=True), weakref.WeakValueDictionary()
    loader = fresh(backend, 100, 10, passes)
    rounds = loader.rounds[first:]
    for numbers, shards in zip(rounds, loader.load(rounds), strict=True):
        assert [shard.tolist() for shard in shards.values()] == [[7, n] for n in numbers]
        alive.update(shards)
        assert sorted(alive) == list(numbers)
        assert max(backend.begun)[-1] <= numbers[-1] + 1
    assert sorted(backend.begun) == sorted({(7, n) for numbers in rounds for n in numbers})


@pytest.mark.training
def test_a_fresh_run_stores_no_examples_and_resumes_without_its_cluster(tmp_path):
    straight, work = train_briefly(tmp_path / "straight"), tmp_path / "broken"
    unordered = {"backend": lambda assets: nullcontext(InlineBackend(assets, is_unordered=True))}
    for stop in [("refiner", 1), ("follower", 2)]:
        with pytest.raises(KeyboardInterrupt):
            train_briefly(work, stop, **unordered)
    with pytest.raises(BonecastError, match="other options"):
        train_briefly(work, fresh=False)
    resumed = train_briefly(work, backend=None)
    assert resumed.recipe["fresh"] and resumed.recipe == straight.recipe
    np.testing.assert_array_equal(weights(resumed), weights(straight))
    assert {p.name for p in work.iterdir()} == {"settings.json", "refiner.npz", "follower.npz"}
    kept = [name for name in read_arrays(work / "follower.npz", fix="") if "memory" in name]
    assert kept == ["memory-2", "memory-3"]


@pytest.mark.training
def test_a_window_grows_and_then_slides_even_without_a_cluster(tmp_path):
    recipe = replace(SHORT, follower_shards=6, follower_epochs=1, window_shards=2, batch=16)
    model = train_briefly(tmp_path, recipe=recipe, networks=["follower"], backend=None)
    assert [model.recipe[name] for name in ("fresh", "window_shards", "batch")] == [True, 2, 16]
    checkpoint = read_arrays(tmp_path / "follower.npz", fix="")
    assert [name for name in checkpoint if "memory" in name] == ["memory-3", "memory-4"]
    assert checkpoint["head.0.weight:step"] > checkpoint["rounds"] == 3
