"""Private stacks to load and to break, for the serving benchmarks and tests."""

import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
from prometheus_client.parser import text_string_to_metric_families

from waypost.errors import Unavailable
from waypost.stack.running import private_env, running
from waypost_client import Client, ClientError


def variables(settings):
    return {f"WAYPOST_{name.upper()}": str(value) for name, value in settings.items()}


@contextmanager
def private_stack(folder, workers=1, **settings):
    """Gives a stack on free loopback ports and a client. Its data and its log are in `folder`."""
    with (
        (folder / "log").open("a") as log,
        running(folder, private_env() | variables(settings), workers, log) as stack,
        Client(**stack.addresses(), timeout=120) as client,
    ):
        yield stack, client


@contextmanager
def extra(stack, *command, **settings):
    """One more worker or replica on a stack's Redis, with some settings of its own."""
    command = [sys.executable, "-m", "waypost", *command]
    with subprocess.Popen(command, env={**stack.env, **variables(settings)}) as process:
        try:
            yield process
        finally:
            kill(process)


def family(process):
    """A child of a stack, and the processes that it started."""
    with suppress(psutil.NoSuchProcess):
        if process is not None and process.poll() is None:
            parent = psutil.Process(process.pid)
            return [parent, *parent.children()]
    return []


def kill(*processes):
    """`kill -9` each, with the processes that it started."""
    for member in [member for process in processes for member in family(process)]:
        with suppress(psutil.NoSuchProcess):
            member.kill()


@contextmanager
def paused(processes):
    """Freeze these processes meanwhile. Any of them may be killed."""
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def wait_for(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {seconds} s")
        time.sleep(0.02)
    return value


def retrying(call):
    """Repeat a call for as long as a service or Redis is unavailable."""

    def attempt():
        try:
            return [call()]
        except Unavailable:
            return None
        except ClientError as error:
            if not error.transient:
                raise
            return None

    return wait_for(attempt)[0]


@contextmanager
def repeating(work, pause=0.0):
    """Meanwhile, another thread does `work` again and again. Its failure is raised at the end."""
    over = threading.Event()

    def repeat():
        work()
        while not over.wait(pause):
            work()

    with ThreadPoolExecutor() as pool:
        repeats = pool.submit(repeat)
        try:
            yield
        finally:
            over.set()
            repeats.result()


def http_get(url, context=None, **headers):
    """Fetch from a server of ours on loopback, whatever proxy is set."""
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    request = urllib.request.Request(url, headers=headers)
    with urllib.request.build_opener(*handlers).open(request, timeout=30) as reply:
        return reply.read().decode()


def metric(stack, service, name, **labels):
    """The sum of a service's samples that have this name and these labels."""
    text = http_get(f"http://127.0.0.1:{stack.settings.metrics_port(service)}/metrics")
    return sum_samples(text, name, **labels)


def sum_samples(text, name, **labels):
    samples = [s for found in text_string_to_metric_families(text) for s in found.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def write_map(path, free):
    """Write an array of floor cells as a text map."""
    path.write_text("\n".join("".join("." if cell else "#" for cell in row) for row in free))
    return path
