"""The Redis of `waypost up`, when its files, its disk or its socket are interfered with."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from testkit.stacks import retrying, wait_for
from testkit.stores import blob, draft, private_store
from waypost.stack import data_disk
from waypost.store import Store
from waypost.store.names import Reference

MIB = 1 << 20


def acknowledge(store, source, **fields):
    store.models.add("m", draft(store, source, **fields))
    wait_for(lambda: not store.changes.behind(store.changes.revision()))


def size_of(folder):
    try:
        return sum(file.stat().st_size for file in folder.rglob("*"))
    except FileNotFoundError:  # A rewrite has just ended.
        return size_of(folder)


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A data folder with six versions, and the length of its file after each."""
    folder, lengths = tmp_path_factory.mktemp("stopped"), []
    with private_store(folder) as (store, _, _):
        for number in range(6):
            acknowledge(store, str(number))
            lengths.append(log_of(folder).stat().st_size)
    return folder, lengths


def log_of(folder):
    (file,) = folder.glob("redis/appendonlydir/*.incr.aof")
    return file


@pytest.mark.parametrize("tear", ["cut", "half written"])
def test_a_torn_last_write_recovers_by_itself(stopped, tmp_path, tear):
    log = log_of(shutil.copytree(stopped[0], tmp_path, dirs_exist_ok=True))
    whole = log.read_bytes()
    log.write_bytes(whole[:-9] if tear == "cut" else whole + b"*3\r\n$3\r\nSET\r\n$9\r\nwayp")
    with private_store(tmp_path) as (store, _, _):
        assert len(store.models.get("m").versions) == 6


@pytest.mark.parametrize("loss", ["between writes", "within a write", "the whole folder"])
def test_losing_acknowledged_writes_stops_the_start(stopped, tmp_path, refused, loss):
    log = log_of(shutil.copytree(stopped[0], tmp_path, dirs_exist_ok=True))
    os.truncate(log, stopped[1][2] + 30 * (loss == "within a write"))
    kept = 3
    if loss == "the whole folder":
        kept = 0
        shutil.rmtree(log.parent)
    for _ in range(2):
        with refused("DATA_LOST", f"last {6 - kept} of 6 acknowledged"), private_store(tmp_path):
            pass
    (tmp_path / "redis" / "acknowledged").unlink()
    with private_store(tmp_path) as (store, _, _):
        assert len(store.models.find("m").versions) == kept


def test_no_service_reaches_a_redis_that_lost_writes_while_the_stack_ran(tmp_path, refused):
    with private_store(tmp_path) as (store, _, redis):
        length = log_of(tmp_path).stat().st_size
        acknowledge(store, "lost")
        os.truncate(log_of(tmp_path), length)
        redis.process.kill()
        assert wait_for(lambda: redis.failure).reason == "DATA_LOST"
        with refused("STORE_AWAY"):
            store.database.ping()


def test_a_full_disk_is_named_and_deleting_frees_it(tmp_path, monkeypatch, refused):
    def usage(_):
        return SimpleNamespace(total=20 * MIB, free=20 * MIB - size_of(tmp_path))

    monkeypatch.setattr(data_disk, "shutil", SimpleNamespace(disk_usage=usage))
    with private_store(tmp_path) as (store, _, redis):
        with refused("STORE_FULL", "disk is full"):
            for number in range(40):
                acknowledge(store, str(number), passed=False, data=os.urandom(MIB // 2))
        assert size_of(tmp_path) > 2 * MIB
        store.models.delete(Reference("m", None))
        wait_for(lambda: size_of(tmp_path) < MIB)
        retrying(lambda: blob(store, os.urandom(MIB // 2)))
        assert redis.deaths == 0


def test_the_reserve_is_given_up_when_others_fill_the_disk(tmp_path, monkeypatch):
    disk = data_disk.DataDisk(tmp_path)
    disk.keep_reserve()
    reserve = disk._reserve
    assert os.fstat(reserve.fileno()).st_blocks * 512 >= 8 * MIB
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    disk.keep_reserve()
    assert reserve.closed


@pytest.mark.parametrize("killed", [False, True])
def test_redis_comes_back_after_the_temporary_folder_is_cleaned(tmp_path, killed):
    with private_store(tmp_path) as (store, url, redis):
        acknowledge(store, "kept")
        shutil.rmtree(Path(url.removeprefix("unix://")).parent)
        if killed:
            redis.process.kill()
        assert retrying(lambda: Store(url).models.get("m")).latest.source == "kept"
