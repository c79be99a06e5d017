"""TLS, tokens, secrets and limits on load."""

import socket
import ssl
import subprocess
import sys
import urllib.error
from contextlib import ExitStack
from functools import partial

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from click.testing import CliRunner
from grpc_health.v1 import health_pb2, health_pb2_grpc

from testkit.stacks import http_get, private_stack, retrying, variables
from waypost.cli import waypost as command
from waypost.server.settings import read_settings
from waypost.server.status import to_status
from waypost.stack.running import free_ports
from waypost.store import Store
from waypost_client import Client

PASSWORD = "redis-password-that-must-not-leak"


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure") / "secrets"
    assert CliRunner().invoke(command, ["secrets", str(folder)]).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def guards(secrets):
    return {
        "tls_cert": secrets / "cert.pem",
        "tls_key": secrets / "key.pem",
        "query_tokens": f"{'x' * 20},{(secrets / 'query-token').read_text()}",
        "admin_tokens": (secrets / "admin-token").read_text(),
    }


@pytest.fixture(scope="module")
def secured(secrets, guards):
    """A stack with TLS and tokens, on a Redis with TLS and a password."""
    (port,) = free_ports(1)
    options = f"--port 0 --bind 127.0.0.1 --tls-port {port} --tls-auth-clients no"
    options += f" --tls-cert-file cert.pem --tls-key-file key.pem --requirepass {PASSWORD}"
    url = f"rediss://:{PASSWORD}@localhost:{port}/1?ssl_ca_certs={secrets / 'ca.pem'}"
    with ExitStack() as cleanup:
        redis = cleanup.enter_context(
            subprocess.Popen(["redis-server", *options.split()], cwd=secrets)
        )
        cleanup.callback(redis.kill)
        retrying(Store(url).database.ping)
        started = private_stack(secrets.parent, redis_url=url, max_streams=2, **guards)
        yield cleanup.enter_context(started)[0]


@pytest.fixture
def connect(secured, secrets):
    with ExitStack() as clients:

        def open_client(token):
            token = (
                (secrets / f"{token}-token").read_text() if token in ("query", "admin") else token
            )
            options = {"token": token, "ca_file": secrets / "ca.pem", "retry_seconds": 0}
            return clients.enter_context(Client(**secured.addresses(), **options))

        yield open_client


def test_tokens_are_for_querying_or_for_administering(secured, secrets, connect, mazes, refused):
    admin, query = connect("admin"), connect("query")
    admin.train(mazes[0], "office").wait()
    assert query.plan("office", (1, 1), (3, 3)).cost == admin.plan("office", (1, 1), (3, 3)).cost
    assert query.versions("office") and query.rules("office") == []
    for call in (
        lambda: query.train(mazes[0], "office"),
        lambda: query.roll_back("office"),
        lambda: query.delete_model("office"),
        lambda: query.set_rule("office", "dock", kind="station", pose=(1, 1)),
        lambda: query.delete_rule("office", "dock"),
        lambda: query.import_model("office", b""),
        query.jobs,
    ):
        with refused("ADMIN_ONLY"):
            call()
    for stranger in (connect(""), connect("y" * 20)):
        for call in (stranger.report, stranger.score_map, stranger.export_model):
            with refused("BAD_TOKEN"):
                call("office")
    with Client(**secured.addresses(), retry_seconds=0) as plain, refused("UNAVAILABLE"):
        plain.report("office")
    log = (secrets.parent / "log").read_text()
    assert "accepted a job" in log
    assert not [s for s in (PASSWORD, (secrets / "admin-token").read_text()) if s in log]


def test_metrics_need_a_token_but_probes_do_not(secured, secrets):
    url = f"https://localhost:{secured.settings.planner_metrics_port}"
    context = ssl.create_default_context(cafile=secrets / "ca.pem")
    assert http_get(f"{url}/readyz", context) == ""
    with pytest.raises(urllib.error.HTTPError, match="401"):
        http_get(f"{url}/metrics", context)
    token = (secrets / "query-token").read_text()
    assert "waypost_redis_up 1" in http_get(
        f"{url}/metrics", context, Authorization=f"Bearer {token}"
    )


def test_overload_is_refused_while_health_answers(secured, secrets, connect, models, refused):
    client = connect("admin")
    client.import_model("busy", models[0].to_bytes())
    with ExitStack() as streams:
        opened = [streams.enter_context(client.score_stream("busy")) for _ in range(3)]
        opened[0]([(1, 1)]), opened[1]([(1, 1)])
        with refused("OVERLOADED") as caught:
            opened[2]([(1, 1)])
        assert caught.value.code is grpc.StatusCode.RESOURCE_EXHAUSTED
        trust = grpc.ssl_channel_credentials((secrets / "ca.pem").read_bytes())
        with grpc.secure_channel(secured.addresses()["inference"], trust) as channel:
            reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert reply.status == reply.SERVING


def test_the_open_inference_protocol_takes_the_same_tokens(secured, secrets, connect, models):
    connect("admin").import_model("guarded", models[0].to_bytes())
    where, ca = secured.addresses()["inference"], secrets / "ca.pem"
    token = {"authorization": f"Bearer {(secrets / 'query-token').read_text()}"}
    inputs = [triton.InferInput("positions", (1, 2), "FP64").set_data_from_numpy(np.ones((1, 2)))]
    with triton.InferenceServerClient(where, ssl=True, root_certificates=ca) as server:
        assert server.is_server_live() and server.is_server_ready()
        for call in (
            server.get_server_metadata,
            partial(server.is_model_ready, "guarded"),
            partial(server.get_model_metadata, "guarded"),
            partial(server.infer, "guarded", inputs),
        ):
            assert call(headers=token)
            with pytest.raises(triton.InferenceServerException, match="UNAUTHENTICATED"):
                call()


@pytest.mark.parametrize("domain", ["", ".waypost", ".waypost.svc.cluster.local"])
def test_the_certificate_has_each_name_in_a_cluster(secured, secrets, domain):
    context = ssl.create_default_context(cafile=secrets / "ca.pem")
    with socket.create_connection(("127.0.0.1", secured.settings.planner_metrics_port)) as plain:
        context.wrap_socket(plain, server_hostname=f"planner{domain}").close()


@pytest.mark.parametrize("missing", [("tls_cert", "tls_key"), ("query_tokens", "admin_tokens")])
def test_listening_beyond_loopback_needs_tls_and_tokens(guards, missing, refused):
    assert read_settings(variables(guards | {"host": "0.0.0.0"})).host == "0.0.0.0"
    rest = {name: value for name, value in guards.items() if name not in missing}
    with refused("BAD_SETTING", "needs TLS and tokens"):
        read_settings(variables(rest | {"host": "0.0.0.0"}))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"admin_tokens": "hunter2"}, "at least 16"),
        ({"redis_url": "redis://:hunter2#@localhost"}, "must be a redis://"),
        ({"admin_token": "hunter2"}, "did you mean WAYPOST_ADMIN_TOKENS"),
    ],
)
def test_a_bad_setting_is_named_but_not_quoted(setting, message):
    run = [sys.executable, "-m", "waypost", "serve", "planner"]
    result = subprocess.run(run, env=variables(setting), capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert message in result.stderr
    assert "hunter2" not in result.stderr


def test_a_bug_tells_the_caller_nothing():
    status = to_status(RuntimeError("hunter2"))
    assert status.code is grpc.StatusCode.INTERNAL
    assert "hunter2" not in repr(status)


def test_secrets_are_private_and_never_replaced(secrets, cli):
    assert secrets.stat().st_mode & 0o077 == 0
    assert "never replaced" in cli("secrets", secrets, status=1).stderr
