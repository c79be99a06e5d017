"""The Open Inference Protocol, through its real client."""

import subprocess
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from hypothesis import given
from hypothesis import strategies as st
from tritonclient.grpc import service_pb2 as pb
from tritonclient.grpc.service_pb2_grpc import GRPCInferenceServiceStub
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import waypost
from testkit.stacks import metric

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format1"
POSITIONS = np.array([(x, y) for x in range(1, 12, 2) for y in range(1, 12, 2)])


@pytest.fixture(scope="module")
def server(stack, client, models):
    for model in models:
        client.import_model("oip", model.to_bytes())
    client.set_alias("oip@1", "stable")
    with triton.InferenceServerClient(stack.addresses()["inference"]) as connected:
        yield connected


@pytest.fixture(scope="module")
def stub(stack, server):
    with grpc.insecure_channel(stack.addresses()["inference"]) as channel:
        yield GRPCInferenceServiceStub(channel)


def tensor(name, array):
    datatype = np_to_triton_dtype(array.dtype)
    return triton.InferInput(name, array.shape, datatype).set_data_from_numpy(array)


def described(tensors):
    return [(one.name, one.datatype, one.shape) for one in tensors]


def test_probes_and_metadata(server):
    assert server.is_server_live() and server.is_server_ready()
    assert server.get_server_metadata().name == "waypost"
    assert server.is_model_ready("oip") and server.is_model_ready("oip", "stable")
    assert not server.is_model_ready("oip", "3") and not server.is_model_ready("absent")
    metadata = server.get_model_metadata("oip")
    assert metadata.versions == ["2"]
    assert described(metadata.inputs) == [("positions", "FP64", [-1, 2])]
    assert described(metadata.outputs) == [("scores", "FP32", [-1]), ("states", "INT64", [-1])]


@pytest.mark.parametrize(("version", "number"), [("", 2), ("1", 1), ("stable", 1)])
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "u1"])
def test_positions_get_that_versions_own_answers(server, models, version, number, dtype):
    inputs = [tensor("positions", POSITIONS.astype(dtype))]
    result, model = server.infer("oip", inputs, version, request_id="7"), models[number - 1]
    assert (result.get_response().model_version, result.get_response().id) == (str(number), "7")
    np.testing.assert_array_equal(result.as_numpy("scores"), model.scores(POSITIONS), strict=True)
    np.testing.assert_array_equal(result.as_numpy("states"), model.abstract_states(POSITIONS))


def test_only_the_outputs_asked_for_come_back_and_the_call_is_counted(stack, server, models):
    def counts():
        calls = metric(stack, "inference", "waypost_requests_total", method="ModelInfer", code="OK")
        return np.array([calls, metric(stack, "inference", "waypost_observations_total")])

    before, outputs = counts(), [triton.InferRequestedOutput("states")]
    result = server.infer("oip", [tensor("positions", POSITIONS[:3])], outputs=outputs)
    assert result.as_numpy("scores") is None
    assert (result.as_numpy("states") == models[1].abstract_states(POSITIONS[:3])).all()
    assert (counts() - before).tolist() == [1, 3]


@pytest.mark.parametrize("name", ["lake_control", "cartpole_values", "stepped_options"])
def test_a_request_made_from_the_metadata_is_answered(server, client, name):
    model = waypost.load(FIXTURES / f"{name}.waypost")
    client.import_model(name, model.to_bytes())
    (wanted,) = server.get_model_metadata(name, "1").inputs
    batch = np.random.default_rng(0).integers(1, 3, (5, *wanted.shape[1:]))
    batch = batch.astype(triton.triton_to_np_dtype(wanted.datatype))
    states = server.infer(name, [tensor(wanted.name, batch)], "1").as_numpy("states")
    np.testing.assert_array_equal(states, model.abstract_states(batch))


@pytest.mark.parametrize("parts", [False, True])
def test_images_are_answered_alone_or_as_parts_of_an_observation(server, client, parts):
    def observed(cells):
        images = np.kron(np.eye(4)[cells, None, :, None], np.full((1, 6, 6, 3), 255)).astype("u1")
        return {"camera": images, "speed": cells[:, None] % [2.0, 3.0]} if parts else images

    moves = np.random.default_rng(0).integers(2, size=400)
    cells, name = np.cumsum(np.append(0, 2 * moves - 1)) % 4, f"oip-images-{parts}"
    log = {"observations": observed(cells[:-1]), "next_observations": observed(cells[1:])}
    model = waypost.train(log | {"actions": moves, "rewards": cells[1:] == 3})
    client.import_model(name, model.to_bytes())

    batch = observed(np.arange(4))
    named = (
        {f"observations/{key}": batch[key] for key in batch} if parts else {"observations": batch}
    )
    wanted = described(server.get_model_metadata(name, "1").inputs)
    assert [(key, shape) for key, _, shape in wanted] == [
        (key, [-1, *array.shape[1:]]) for key, array in named.items()
    ]
    result = server.infer(name, [tensor(*item) for item in reversed(named.items())], "1")
    assert len(set(result.as_numpy("states"))) == 4
    np.testing.assert_array_equal(result.as_numpy("states"), model.abstract_states(batch))
    np.testing.assert_array_equal(result.as_numpy("scores"), model.scores(batch))


def test_elements_may_come_in_typed_fields(stub, models):
    request = pb.ModelInferRequest(model_name="oip")
    given = request.inputs.add(name="positions", datatype="INT32", shape=[2, 2])
    given.contents.int_contents.extend([1, 1, 3, 5])
    states = triton.InferResult(stub.ModelInfer(request)).as_numpy("states")
    np.testing.assert_array_equal(states, models[1].abstract_states([(1, 1), (3, 5)]))


@pytest.mark.parametrize(
    ("model", "name", "array", "output", "code", "message"),
    [
        ("absent", "positions", POSITIONS, None, "NOT_FOUND", "absent"),
        ("oip", "observations", POSITIONS, None, "INVALID_ARGUMENT", "inputs are positions"),
        ("oip", "positions", POSITIONS.T, None, "INVALID_ARGUMENT", "pair of numbers"),
        ("oip", "positions", np.array([[b"1", b"1"]]), None, "INVALID_ARGUMENT", "datatype"),
        ("oip", "positions", POSITIONS, ["bits"], "INVALID_ARGUMENT", "scores and states"),
        ("oip", "positions", POSITIONS, ["scores", 3], "INVALID_ARGUMENT", "no extension"),
        ("oip", "positions", np.ones((65_537, 2)), None, "RESOURCE_EXHAUSTED", "limit"),
    ],
)
def test_a_bad_request_names_its_fault(server, model, name, array, output, code, message):
    outputs = output and [triton.InferRequestedOutput(*output)]
    with pytest.raises(InferenceServerException, match=f"{code}.*{message}"):
        server.infer(model, [tensor(name, array)], outputs=outputs)


NUMBERS = st.lists(st.integers(0, 3) | st.just(300), max_size=4)
TENSORS = st.fixed_dictionaries(
    {
        "name": st.sampled_from(["positions", "positions", "observations/a"]),
        "datatype": st.sampled_from(["BOOL", "INT8", "UINT8", "FP16", "FP32", "BYTES"]),
        "shape": st.lists(st.integers(-1, 2) | st.just(2**62), max_size=3),
        "contents": st.fixed_dictionaries({"int_contents": NUMBERS, "fp32_contents": NUMBERS}),
    }
)


@given(st.lists(TENSORS, max_size=2), st.lists(NUMBERS.map(len).map(bytes), max_size=2))
def test_no_tensor_causes_an_internal_error(stub, inputs, raw):
    request = pb.ModelInferRequest(model_name="oip", inputs=inputs, raw_input_contents=raw)
    assert stub.ModelInfer.future(request).code().name in ("OK", "INVALID_ARGUMENT")


def test_every_field_is_as_the_real_client_has_it():
    def fields(messages, prefix=""):
        for message in messages:
            name = prefix + message.name
            yield from ((name, f.name, f.number, f.type, f.label) for f in message.field)
            yield from fields(message.nested_type, name)

    # One process cannot import both sets of stubs.
    script = (
        "import sys, waypost.inference.open_inference_pb2 as pb;"
        "sys.stdout.buffer.write(pb.DESCRIPTOR.serialized_pb)"
    )
    files = subprocess.check_output([sys.executable, "-c", script]), pb.DESCRIPTOR.serialized_pb
    ours, theirs = (set(fields(FileDescriptorProto.FromString(f).message_type)) for f in files)
    shared = {message for message, *_ in ours}
    assert ours == {field for field in theirs if field[0] in shared}
    assert "ModelInferRequestInferInputTensor" in shared
