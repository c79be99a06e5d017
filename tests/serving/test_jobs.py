"""Submitting and following jobs, through the client."""

import grpc
import numpy as np
import pytest

from testkit.generated import maze
from testkit.stacks import wait_for, write_map
from waypost import methods
from waypost.files import WorldFile
from waypost_client import Client
from waypost_client.jobs import FILE_SETTINGS
from waypost_v1 import training_pb2 as pb
from waypost_v1.training_pb2_grpc import TrainingServiceStub


@pytest.fixture
def stub(stack):
    with grpc.insecure_channel(stack.addresses()["training"]) as channel:
        yield TrainingServiceStub(channel)


def test_each_new_version_is_served_at_once_even_to_another_client(stack, client, mazes, models):
    with Client(**stack.addresses()) as other:
        for version in (1, 2, 3):
            job = client.train(mazes[version % 2], name="fresh")
            while not job.status().ended:
                if version > 1:
                    other.scores("fresh", [(1, 1)])  # Keeps the replica's last read fresh.
            assert other.locate("fresh", [(1, 1)]).version == job.wait().version == version
            assert other.plan("fresh", (1, 1), (3, 3)).version == version
    np.testing.assert_array_equal(client.score_map("fresh@2").scores, models[0].decisions.score)


def test_a_request_id_makes_a_retry_safe(client, mazes, refused):
    first = client.train(mazes[0], "retried", request_id="once")
    assert client.train(mazes[0], "retried", request_id="once").id == first.id
    first.wait()
    assert client.train(mazes[0], "retried", request_id="once").wait().version == 1
    with refused("REQUEST_ID_REUSED"):
        client.train(mazes[1], "retried", request_id="once")
    assert len(client.versions("retried")) == 1


def test_bad_requests_are_refused_at_submission(client, mazes, tmp_path, refused):
    (tmp_path / "bad.txt").write_text("###\n#?#\n###\n")
    before = len(client.jobs())
    with refused("BAD_MAP", "line 2"):
        client.train(tmp_path / "bad.txt", "bad")
    with refused("UNKNOWN_SETTING", "did you mean 'destinations'"):
        client.train(mazes[0], "bad", destination=3)
    with refused("BAD_SETTING", "destinations"):
        client.train(mazes[0], "bad", destinations=-1)
    with refused("UNKNOWN_METHOD"):
        client.train(mazes[0], "bad", method="os.path")
    with refused("BAD_NAME"):
        client.train(mazes[0], "a:b")
    with refused("BAD_SETTING", "seed"):
        client.train(mazes[0], "bad", seed=-1)
    with refused("FILE_NOT_FOUND"):
        client.train(tmp_path / "absent.txt", "bad")
    assert len(client.jobs()) == before


def test_cancel_stops_running_and_queued_jobs(stack, client, endless, mazes, refused):
    running, queued = (client.train(name="cancelled", **endless) for _ in range(2))
    wait_for(lambda: running.status().done > 0)
    with refused("DEADLINE_EXCEEDED", "goes on"):
        running.wait(timeout=0.2)
    assert (queued.status().state, queued.cancel().state) == ("queued", "cancelled")
    assert running.cancel().state == "cancelled"
    with refused("JOB_CANCELLED"):
        running.wait()
    after = client.train(mazes[0], "after-cancel")  # The one worker is free again.
    assert after.wait().state == after.cancel().state == "succeeded"
    with refused("MODEL_NOT_FOUND"):
        client.versions("cancelled")
    with refused("JOB_NOT_FOUND"):
        client.job("none").status()


def test_a_world_larger_than_one_message_uploads(client, tmp_path):
    free = np.zeros((2100, 2100), bool)
    free[:9, :9] = maze(4)
    client.train(write_map(tmp_path / "wide.txt", free), "wide").wait()
    assert client.report("wide")["states"] == free.sum()


def test_jobs_are_paged_newest_first(client, stub, mazes):
    ids = [client.train(mazes[0], "paged").cancel().id for _ in range(3)]
    first = stub.ListJobs(pb.ListJobsRequest(page_size=2))
    second = stub.ListJobs(pb.ListJobsRequest(page_size=1, page_token=first.next_page_token))
    assert [job.id for job in (*first.jobs, *second.jobs)] == ids[::-1]


def submit(stub, files, **spec):
    parts = [pb.SubmitJobRequest(spec=pb.JobSpec(name="raw", **spec))]
    parts += [pb.SubmitJobRequest(chunk=pb.FileChunk(path=p, data=d)) for p, d in files.items()]
    with pytest.raises(grpc.RpcError) as caught:
        stub.SubmitJob(iter(parts))
    assert caught.value.code() in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.NOT_FOUND)
    return caught.value.details()


def test_a_caller_cannot_name_a_server_path_or_module(stub, mazes, tmp_path):
    text = mazes[0].read_bytes()
    for path in (str(mazes[0]), f"../../..{mazes[0]}", "a//b", "a\0b", "x" * 300):
        assert "plain relative path" in submit(stub, {}, file=path)
    assert "plain relative path" in submit(stub, {f"../..{tmp_path}/out": text}, file="a")
    assert not (tmp_path / "out").exists()
    assert "both a file and a folder" in submit(stub, {"a": text, "a/b": text}, file="a")
    keepout = f'{{"keepout": "{mazes[0]}"}}'
    assert "uploaded files" in submit(stub, {"a": text}, file="a", settings_json=keepout)
    assert "registered" in submit(stub, {}, environment="minigrid.envs:MiniGrid-Empty-5x5-v0")
    assert "JSON object" in submit(stub, {"a": text}, file="a", settings_json="[" * 50_000)

    image = tmp_path / "private.pgm"
    image.write_bytes(b"P5 20 20 255\n" + b"\xfe" * 400)
    ros = f"image: {image}\nresolution: 0.1\norigin: [0, 0, 0]\nnegate: 0\n"
    ros += "free_thresh: 0.2\noccupied_thresh: 0.65\n"
    assert "not found" in submit(stub, {"map.yaml": ros.encode()}, file="map.yaml")


def test_the_client_uploads_every_setting_that_is_a_file():
    modules = [__import__(f"waypost.methods.{name}", fromlist="*") for name in methods.METHODS]
    fields = {name: field for m in modules for name, field in m.Settings.model_fields.items()}
    files = {name for name, field in fields.items() if WorldFile.__name__ in str(field.annotation)}
    assert files == set(FILE_SETTINGS)
