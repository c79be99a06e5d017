"""What the training service accepts, and what an upload may cost it."""

import dataclasses
import os
import subprocess
import sys
import threading
import zipfile
from pathlib import Path
from types import SimpleNamespace

import grpc
import numpy as np
import psutil
import pytest
from numpy.lib import format as npy

import waypost
from testkit.stacks import metric, private_stack, wait_for, write_map
from testkit.stores import create
from waypost.server.settings import read_settings
from waypost.snapshot import Snapshot
from waypost.training import job_supervisor, scratch
from waypost.training.env_modules import check_env_modules
from waypost_v1 import models_pb2, training_pb2
from waypost_v1.models_pb2_grpc import ModelServiceStub
from waypost_v1.training_pb2_grpc import TrainingServiceStub


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A stack with tight limits, whose operator has named one of two modules that are installed."""
    folder = tmp_path_factory.mktemp("small")
    lake = "gymnasium.envs.toy_text:FrozenLakeEnv"
    (folder / "chosen.py").write_text(
        f"import gymnasium\nprint('a banner')\ngymnasium.register('Theirs-v0', '{lake}')"
    )
    (folder / "other").mkdir()
    (folder / "other" / "__init__.py").write_text("open(__file__ + '.imported', 'w')")
    limits = {"max_uploads": 2, "job_memory": "500MB", "keep_versions": 2}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        with private_stack(folder, env_modules="chosen", **limits) as (stack, client):
            yield SimpleNamespace(stack=stack, client=client, folder=folder)


def test_retraining_must_repeat_each_safety_setting_or_give_it_a_value(client, tmp_path, refused):
    free = np.ones((9, 9), bool)
    world = write_map(tmp_path / "yard.txt", free)
    free[4, 2:7] = False
    mask = write_map(tmp_path / "mask.txt", free)
    client.import_model("safe", waypost.train(world, keepout=mask, robot_radius=0.6).to_bytes())
    with refused("SAFETY_SETTING_MISSING", "'robot_radius', 'keepout', which safe@1 has"):
        client.train(world, "safe")
    with refused("SAFETY_SETTING_MISSING", "out 'keepout',"):
        client.train(world, "safe", robot_radius=0.6)
    with refused("FILE_NOT_FOUND", "keepout is empty"):
        client.train(world, "safe", robot_radius=0.6, keepout="")
    client.train("FrozenLake-v1", "safe", keepout=None, robot_radius=None).cancel()
    assert not client.train(world, "safe", keepout=mask, robot_radius=None).wait().problems
    with refused("SAFETY_SETTING_MISSING", "out 'keepout', which safe@2"):
        client.train(world, "safe")


def test_a_version_stored_without_its_safety_settings_is_opened_for_them(
    stack, client, mazes, refused
):
    client.import_model("old", waypost.train(mazes[0], clearance_cost=1).to_bytes())
    stack.store.models.set_safety("old", 1, None)
    with refused("SAFETY_SETTING_MISSING", "'clearance_cost'"):
        client.train(mazes[0], "old")


def altered(data, change):
    stored = Snapshot.unpack(data)
    stored = dataclasses.replace(stored, arrays={k: a.copy() for k, a in stored.arrays.items()})
    change(stored)
    return stored.pack()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: s.arrays["decisions/score"].fill(np.inf), "not finite"),
        (lambda s: s.arrays["decisions/traffic"].fill(-np.inf), "not finite"),
        (lambda s: s.meta.update(format=-3), "not a format"),
        (lambda s: s.meta["origin"].update(world="w" * 5_000_000), "take over"),
        (lambda s: s.meta["origin"].update(method="m" * 5_000), "characters"),
        (lambda s: s.meta["report"].update(problems=["p" * 5_000_000]), "take over"),
    ],
)
def test_an_import_that_no_training_could_give_is_refused(client, models, refused, change, cause):
    with refused("DAMAGED_MODEL", cause):
        client.import_model("odd", altered(models[0].to_bytes(), change))


def test_a_file_name_need_not_be_utf_8(client, mazes, models, tmp_path, refused):
    world = tmp_path / os.fsdecode(b"caf\xe9.txt")
    world.write_bytes(mazes[0].read_bytes())
    assert client.train(world, "latin").wait().world == "caf\ufffd.txt"
    assert client.export_model("latin") == waypost.train(world).to_bytes()
    old = altered(models[0].to_bytes(), lambda s: s.meta["origin"].update(world=world.name))
    assert client.import_model("latin", old).world == client.report("latin")["world"] == "caf?.txt"
    with refused("BAD_SETTING", "UTF-8"):
        client.train(world, "latin", destinations=world.name)
    with refused("BAD_REQUEST", "UTF-8"):
        client.train(world.stem, "latin")


def test_the_command_takes_names_that_are_not_utf_8(stack, client, models, tmp_path):
    client.import_model("exported", models[0].to_bytes())
    env = stack.env | {"PYTHONIOENCODING": "utf-8:strict"}
    export = [sys.executable, "-m", "waypost", "models", "export"]
    for name, said in (("exported", b"Wrote caf\xe9"), (b"caf\xe9", b"[BAD_NAME]")):
        done = subprocess.run(
            [*export, name, b"caf\xe9"], cwd=tmp_path, env=env, capture_output=True
        )
        assert said in done.stdout + done.stderr


def test_a_small_file_that_unpacks_to_a_large_one_counts_against_the_job(small, tmp_path, refused):
    rows, width = 2000, 50_000
    with zipfile.ZipFile(tmp_path / "log.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as log:
        for field in ("actions", "rewards", "terminations"):
            with log.open(f"{field}.npy", "w") as file:
                npy.write_array(file, np.zeros(rows, np.uint8))
        for field in ("observations", "next_observations"):
            with log.open(f"{field}.npy", "w") as file:
                npy.write_array(file, np.broadcast_to(np.float32(0), (rows, width)))
    service = small.stack.children["training"].process.pid

    def peak():
        status = Path(f"/proc/{service}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) << 10

    before = peak()
    job = small.client.train(tmp_path / "log.npz", "large")
    assert peak() - before < 100e6
    assert sum(p.memory_info().rss for p in psutil.Process(service).children()) < 500e6
    with refused("MEMORY_LIMIT"):
        job.wait()


def test_stalled_and_trickling_uploads_give_way(small, models):
    over = threading.Event()

    def stalled():
        yield training_pb2.SubmitJobRequest(spec=training_pb2.JobSpec(name="stalled", file="a"))
        over.wait()

    def trickling():
        while not over.wait(0.05):
            yield models_pb2.ImportModelRequest(name="trickle", data=b".")

    with grpc.insecure_channel(small.stack.addresses()["training"]) as channel:
        jobs, imports = TrainingServiceStub(channel), ModelServiceStub(channel)
        try:
            for method, parts in ((jobs.SubmitJob, stalled), (imports.ImportModel, trickling)):
                calls = [method.future(parts()) for _ in range(2)]
                wait_for(lambda: metric(small.stack, "training", "waypost_open_streams") == 2)
                small.client.import_model("through", models[0].to_bytes())
                (ended,) = [call for call in calls if call.done()]
                assert "stopped arriving" in ended.details()
                for call in calls:
                    call.cancel()
                wait_for(lambda: metric(small.stack, "training", "waypost_open_streams") == 0)
        finally:
            over.set()


def test_retention_applies_to_imports_and_jobs(small, mazes, models):
    for _ in range(3):
        small.client.import_model("kept", models[0].to_bytes())
    small.client.train(mazes[0], "kept").wait()
    assert [version.version for version in small.client.versions("kept")] == [4, 3]


def test_only_the_operator_names_modules(small, refused):
    job = small.client.train("Theirs-v0?success_rate=0.5", "theirs", method="abstraction")
    status = wait_for(lambda: (s := job.status()).stage not in ("", "starting") or s.ended)
    assert status and job.cancel().error_reason is None
    for world in ("other:Theirs-v0", "other.envs:Theirs-v0", "chosen:Theirs-v0"):
        with refused("UNKNOWN_WORLD"):
            small.client.train(world, "theirs")
    with refused("UNKNOWN_SETTING"):
        small.client.train("Theirs-v0", "theirs", env_modules="other")
    assert not list(small.folder.rglob("*.imported"))
    with refused("BAD_SETTING", "absent.envs is not installed"):
        check_env_modules(read_settings({"WAYPOST_ENV_MODULES": "json, absent.envs"}))


@pytest.mark.parametrize("fault", ["no room", "no folder"])
def test_a_job_stays_queued_while_the_temporary_folder_takes_no_files(store, monkeypatch, fault):
    create(store)
    monkeypatch.setattr(
        job_supervisor, "_start_attempt", lambda: SimpleNamespace(poll=lambda: None)
    )
    if fault == "no room":
        monkeypatch.setattr(
            scratch, "shutil", SimpleNamespace(disk_usage=lambda _: SimpleNamespace(free=0))
        )
    else:
        monkeypatch.setattr(scratch.tempfile, "gettempdir", lambda: "/dev/null/tmp")
    job_supervisor.JobSupervisor(read_settings({}), store).run("job")
    job = store.jobs.get("job")
    assert (job.state, job.attempt) == ("queued", 0)
    assert "temporary folder" in job.progress.stage


def test_a_job_goes_back_to_the_queue_if_its_files_cannot_be_written(small, mazes):
    worker = psutil.Process(small.stack.children["worker1"].process.pid)
    (standby,) = wait_for(worker.children)
    standby.rlimit(psutil.RLIMIT_FSIZE, (10, 10))
    status = small.client.train(mazes[0], "cramped").wait()
    assert (status.attempt, small.stack.store.jobs.get(status.id).lost_attempts) == (2, 0)


def test_a_job_passes_on_the_warnings_of_its_report(client, tmp_path):
    free = np.ones((12, 25), bool)
    free[:, 12] = False
    status = client.train(write_map(tmp_path / "halves.txt", free), "halves").wait()
    assert status.warnings == client.report("halves")["warnings"] != []
