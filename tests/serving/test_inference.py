"""The inference service answers as the model does, and every service takes bad requests well."""

import subprocess
import sys

import grpc
import numpy as np
import pytest
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import waypost
from testkit.generated import rooms
from testkit.stacks import metric, write_map
from waypost.server.wire import with_floats
from waypost_client import tensors
from waypost_v1 import inference_pb2 as pb
from waypost_v1 import models_pb2, planner_pb2, policy_pb2, training_pb2
from waypost_v1.common_pb2 import Inputs, Position
from waypost_v1.inference_pb2_grpc import InferenceServiceStub


@pytest.fixture(scope="module")
def large(client, tmp_path_factory):
    """A model with more states than one request or one slice holds."""
    world = write_map(tmp_path_factory.mktemp("maps") / "large.txt", rooms(18))
    model = waypost.train(world, destinations=8)
    client.import_model("large", model.to_bytes())
    return model


@pytest.fixture(scope="module")
def channels(stack):
    opened = {name: grpc.insecure_channel(where) for name, where in stack.addresses().items()}
    yield opened
    for channel in opened.values():
        channel.close()


def test_answers_of_any_size_are_the_models_own(client, large):
    whole = client.score_map("large")
    assert len(whole.scores) > tensors.MAX_BATCH
    np.testing.assert_array_equal(whole.scores, large.decisions.score)
    np.testing.assert_array_equal(whole.traffic, large.decisions.traffic)
    np.testing.assert_array_equal(client.scores("large", whole.positions), whole.scores)
    states = client.abstract_states("large", whole.positions)
    np.testing.assert_array_equal(states, np.arange(large.state_count))
    assert list(map(vars, client.decision_points("large"))) == list(
        map(vars, large.decision_points())
    )
    assert len(client.decision_points("large", 3)) == 3
    assert client.report("large") == {"version": 1, **large.report}
    assert client.scores("large", []).shape == (0,)


def test_a_score_stream_carries_on_after_an_error(client, large, refused):
    with client.score_stream("large") as scores:
        assert scores([(3, 4)]) == large.scores([(3, 4)])
        with refused("OUTSIDE_MAP"):
            scores([(-5, 0)])
        assert scores([(7, 7)]) == large.scores([(7, 7)])


def test_pages_and_plain_positions_serve_other_languages(channels, large):
    stub = InferenceServiceStub(channels["inference"])
    request = pb.ScoreRequest(model="large", inputs=Inputs(positions=[Position(x=3, y=4)]))
    assert stub.Score(request).scores == large.scores([(3, 4)]).tolist()
    first = stub.ListDecisionPoints(pb.ListDecisionPointsRequest(model="large", page_size=2))
    second = stub.ListDecisionPoints(
        pb.ListDecisionPointsRequest(model="large", page_size=2, page_token=first.next_page_token)
    )
    states = [point.state for point in (*first.points, *second.points)]
    assert states == large.decisions.points[:4].tolist()
    too_many = tensors.to_inputs(np.zeros((tensors.MAX_BATCH + 1, 2)))
    with pytest.raises(grpc.RpcError) as caught:
        stub.Score(pb.ScoreRequest(model="large", inputs=too_many))
    assert caught.value.code() is grpc.StatusCode.RESOURCE_EXHAUSTED


def test_errors_have_a_code_a_reason_and_a_count(stack, client, large, refused):
    before = metric(stack, "inference", "waypost_requests_total", code="NOT_FOUND")
    with refused("MODEL_NOT_FOUND", "absent") as caught:
        client.scores("absent", [(1, 1)])
    assert caught.value.code is grpc.StatusCode.NOT_FOUND
    assert metric(stack, "inference", "waypost_requests_total", code="NOT_FOUND") == before + 1
    with refused("BAD_REQUEST", "unequal"):
        client.scores("large", [(1, 1), (1,)])
    with refused("UNSUPPORTED"):
        client.policy("large").act((1, 1))


def test_each_answer_is_counted_and_timed(stack, client, large):
    def counts():
        method = {"method": "Score"}
        return np.array(
            [
                metric(stack, "inference", "waypost_requests_total", code="OK", **method),
                metric(stack, "inference", "waypost_request_seconds_bucket", le="10.0", **method),
                metric(stack, "inference", "waypost_request_seconds_count", **method),
                metric(stack, "inference", "waypost_observations_total"),
            ]
        )

    before = counts()
    for size in (1, 20):
        client.scores("large", [(3, 4)] * size)
    assert (counts() - before).tolist() == [2, 2, 2, 21]


def test_reflection_lists_each_service(channels):
    listed = ProtoReflectionDescriptorDatabase(channels["planner"]).get_services()
    assert {"waypost.v1.PlannerService", "grpc.health.v1.Health"} <= set(listed)


@given(
    arrays.arrays(
        st.sampled_from(["?", "u1", ">i4", "<i8", ">f4", "f8"]),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_tensors_round_trip(array):
    np.testing.assert_array_equal(tensors.to_array(tensors.from_array(array.T)), array.T)


@given(st.integers(0, 5000), st.sampled_from(["f4", ">f8", "i8"]))
def test_floats_copied_as_bytes_are_those_that_protobuf_would_write(rows, dtype):
    array = np.arange(2 * rows).astype(dtype).reshape(2, rows).T
    for kind, field in ((pb.StreamScoreMapResponse, "traffic"), (planner_pb2.Route, "poses")):
        assert with_floats(kind(), **{field: array}) == kind(**{field: array.ravel().tolist()})


METHODS = [
    (host, method)
    for host, modules in {
        "training": [training_pb2, models_pb2],
        "inference": [pb],
        "planner": [planner_pb2, policy_pb2],
    }.items()
    for module in modules
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
]
WORDS = st.sampled_from(["fuzzed", "fuzzed@1", "float64", "uint8", "1.1", "vi", "{}", "a/b"])


def messages(descriptor):
    """Any message of this type, with names that often lead somewhere."""

    def values(field):
        if field.message_type and field.message_type.GetOptions().map_entry:
            return st.dictionaries(WORDS, values(field.message_type.fields[1]), max_size=2)
        one = {
            field.CPPTYPE_MESSAGE: st.deferred(lambda: messages(field.message_type)),
            field.CPPTYPE_STRING: st.binary()
            if field.type == field.TYPE_BYTES
            else WORDS | st.text(),
            field.CPPTYPE_DOUBLE: st.integers(-1, 13) | st.floats(),
            field.CPPTYPE_BOOL: st.booleans(),
        }.get(field.cpp_type, st.integers(0, 3) | st.integers(0, 2**31 - 1))
        return st.lists(one, max_size=3) if field.is_repeated else one

    fields = {field.name: values(field) for field in descriptor.fields}
    fixed = {"model": fields.pop("model") | st.just("fuzzed")} if "model" in fields else {}
    message = st.fixed_dictionaries(fixed, optional=fields)
    if descriptor.name == "Inputs":
        shapes = arrays.array_shapes(min_dims=0, min_side=0, max_side=3)
        well_formed = arrays.arrays(st.sampled_from(["?", "i8", "f8"]), shapes)
        message |= well_formed.map(lambda array: {"tensor": tensors.from_array(array)})
    return message.map(lambda given: GetMessageClass(descriptor)(**given))


@pytest.mark.fuzz
@pytest.mark.parametrize(("host", "method"), METHODS, ids=[method.name for _, method in METHODS])
def test_no_request_causes_an_internal_error(client, channels, models, host, method):
    client.import_model("fuzzed", models[0].to_bytes())
    call = channels[host].stream_stream(f"/{method.containing_service.full_name}/{method.name}")
    requests = messages(method.input_type).map(lambda message: message.SerializeToString())

    @settings(max_examples=40)
    @given(st.lists(requests | st.binary(), min_size=1, max_size=1 + method.client_streaming))
    def check(sent):
        replies = call(iter(sent), timeout=60)
        try:
            list(replies)
        except grpc.RpcError:
            assert replies.code().name in (
                "INVALID_ARGUMENT",
                "NOT_FOUND",
                "FAILED_PRECONDITION",
                "RESOURCE_EXHAUSTED",
            ), replies.details()

    check()


def test_the_client_and_the_serving_of_maps_import_no_torch(mazes):
    script = f"""
import sys, waypost_client
assert not {{"torch", "numba", "waypost"}} & sys.modules.keys()
import waypost, waypost.inference, waypost.planner, waypost.training.service
waypost.train({str(mazes[0])!r}).plan((1, 1), (3, 3))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
