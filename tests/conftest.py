"""A real stack for the tests that need one: Redis, a worker and the services, on free ports."""

import os
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def _shared(tmp_path_factory):
    from testkit.stacks import private_stack

    with private_stack(tmp_path_factory.mktemp("stack")) as stack_and_client:
        yield stack_and_client


@pytest.fixture(scope="session")
def stack(_shared):
    """Shared by the whole run, so give each test's models names of their own."""
    return _shared[0]


@pytest.fixture(scope="session")
def client(_shared):
    return _shared[1]


@pytest.fixture
def cli(request, tmp_path):
    """Runs `waypost ARGUMENTS` in `tmp_path`, against the stack if the test asks for that too."""
    env = request.getfixturevalue("stack").env if "stack" in request.fixturenames else None

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "waypost", *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(autouse=True)
def _cap_memory(request):
    """Under `@pytest.mark.fuzz`, this process, or each service, may grow by 1 GiB at most."""
    processes = [psutil.Process()] if request.node.get_closest_marker("fuzz") else []
    if processes and "client" in request.fixturenames:
        children = request.getfixturevalue("stack").children
        processes = [
            psutil.Process(children[name].process.pid)
            for name in ("training", "inference", "planner")
        ]
    with ExitStack() as restore:
        for process in processes:
            limits = process.rlimit(psutil.RLIMIT_DATA)
            restore.callback(process.rlimit, psutil.RLIMIT_DATA, limits)
            process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + (1 << 30), limits[1]))
        yield
