"""Snapshots, the model file, the cache and atomic writes."""

import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import waypost
from waypost.cache import ByteCache
from waypost.errors import Damaged, WaypostError
from waypost.model import from_bytes
from waypost.snapshot import Snapshot

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=5,
)
ARRAYS = arrays.arrays(
    st.sampled_from(["?", "u1", "i4", "f4", "f8"]), arrays.array_shapes(min_dims=0, min_side=0)
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "cross.txt"
    path.write_text("##.##\n##.##\n.....\n##.##\n##.##\n")
    return waypost.train(path)


@given(JSON, ARRAYS)
def test_a_snapshot_round_trips_even_a_transposed_array(value, array):
    again = Snapshot.unpack(Snapshot({"value": value}, {"array": array.T}).pack())
    assert again.meta == {"value": value}
    np.testing.assert_array_equal(again.arrays["array"], array.T, strict=True)


@pytest.mark.fuzz
def test_no_changed_byte_or_cut_goes_unnoticed(model):
    data = model.to_bytes()
    for at in range(len(data)):
        for broken in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(Damaged):
                from_bytes(broken)


@pytest.mark.fuzz
@given(st.data())
def test_a_forged_file_opens_whole_or_fails_cleanly(model, data):
    stored = Snapshot.unpack(model.to_bytes())
    part = data.draw(
        st.sampled_from([stored.meta, stored.meta["origin"], stored.meta["report"], stored.arrays])
    )
    name = data.draw(st.sampled_from(sorted({*part, "problems"})))
    part[name] = data.draw(ARRAYS if part is stored.arrays else JSON)
    with suppress(WaypostError):
        opened = from_bytes(stored.pack())
        assert isinstance(opened.origin.world, str)
        assert all(isinstance(problem, str) for problem in opened.report["problems"])
        assert len(opened.decision_points()) == opened.report["decision_points"]
        assert opened.plan((2, 0), (0, 2)).length == 4


def test_a_newer_format_asks_for_an_upgrade(model):
    stored = Snapshot.unpack(model.to_bytes())
    with pytest.raises(WaypostError, match="upgrade Waypost"):
        from_bytes(dataclasses.replace(stored, meta=stored.meta | {"format": 99}).pack())


def test_a_failed_save_leaves_no_trace(model, tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(WaypostError, match="cannot write"):
        model.save(tmp_path / "folder")
    model.save(tmp_path / "cross.waypost")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cross.waypost", "folder"]
    assert waypost.load(tmp_path / "cross.waypost").report == model.report


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 12_000))))
def test_the_cache_never_passes_its_bound(requests):
    cache = ByteCache(10_000)
    for key, size in requests:
        held = cache.peek(key)
        value = cache.get(key, lambda size=size: np.zeros(size, np.uint8))
        assert value is held or (held is None and len(value) == size)
        assert cache.nbytes <= 10_000


def test_threads_that_miss_together_compute_once():
    cache, calls, release = ByteCache(10_000), [], threading.Event()

    def make():
        calls.append(release.wait())
        return np.zeros(1)

    with ThreadPoolExecutor(4) as pool:
        results = [pool.submit(cache.get, "key", make) for _ in range(4)]
        while cache.misses < 4:
            release.wait(0.001)
        release.set()
    assert len(calls) == len({id(result.result()) for result in results}) == 1
