"""The dashboard and the alerts, against a real Prometheus."""

import json
import re
import subprocess
import urllib.error
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from testkit.stacks import http_get, wait_for
from waypost.server.settings import SERVICES
from waypost.stack.running import free_ports

DEPLOY = Path(__file__).parents[2] / "deploy"
ALERTS = yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"][0]["rules"]


@pytest.fixture
def query(stack, tmp_path):
    """Starts a Prometheus with the deployed job, pointed at the test's stack."""
    (job,) = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())[
        "scrape_configs"
    ]
    for entry in job["static_configs"]:
        entry["targets"] = [f"127.0.0.1:{stack.settings.metrics_port(entry['labels']['service'])}"]
    job = {name: job[name] for name in ("job_name", "static_configs")} | {"scrape_interval": "1s"}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_ports(1)[0]}"

    def ask(expression):
        with suppress(urllib.error.URLError):
            reply = http_get(f"http://{address}/api/v1/query?{urlencode({'query': expression})}")
            return [row for row in json.loads(reply)["data"]["result"] if row["value"][1] != "NaN"]

    command = ["prometheus", f"--web.listen-address={address}", "--log.level=error"]
    command += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with subprocess.Popen(command, cwd=tmp_path) as prometheus:
        yield ask
        prometheus.kill()


def test_every_dashboard_query_returns_data(client, query, models, mazes, refused):
    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    empty = {target["expr"] for panel in panels for target in panel["targets"]}
    empty |= {name for rule in ALERTS for name in re.findall(r"waypost_\w+", rule["expr"])}
    client.import_model("watched", models[0].to_bytes())
    # Over regions it would end between two scrapes.
    job = client.train(mazes[0], "watched", "options", options=512, horizon=32, without=["regions"])

    def all_have_data():
        client.scores("watched", [(1, 1)]), client.plan("watched", (1, 1), (5, 5))
        with refused("OUTSIDE_MAP"):
            client.scores("watched", [(-1, -1)])
        empty.difference_update([e for e in empty if query(e.replace("$__rate_interval", "1m"))])
        return not empty

    with suppress(TimeoutError):
        wait_for(all_have_data)
    job.cancel()
    assert not empty
    assert len(query('up{job="waypost"} == 1')) == len(SERVICES)


def test_the_alert_rules_pass_their_tests_and_are_documented():
    subprocess.run(
        ["promtool", "test", "rules", "alerts_test.yml"], cwd=DEPLOY / "prometheus", check=True
    )
    tested = (DEPLOY / "prometheus" / "alerts_test.yml").read_text()
    manual = (DEPLOY.parent / "docs" / "operations.md").read_text()
    assert not [
        rule for rule in ALERTS if rule["alert"] not in tested or rule["alert"] not in manual
    ]
