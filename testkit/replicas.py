"""Replicas of a service behind one name, as a cluster's DNS would give them, all on loopback."""

import socket
import socketserver
import ssl
import struct
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from subprocess import Popen

import grpc
import trustme

from testkit.stacks import extra, http_get, sum_samples, wait_for
from waypost.stack.running import free_ports
from waypost_client import Client

_A_RECORD = 1


@dataclass
class Replica:
    process: Popen
    host: str
    address: str
    monitor: str
    trust: ssl.SSLContext | None

    def is_ready(self):
        assert self.process.poll() is None, "the replica has died"
        try:
            return http_get(f"{self.monitor}/readyz", self.trust) == ""
        except OSError:
            return False

    def metric(self, name, **labels):
        return sum_samples(http_get(f"{self.monitor}/metrics", self.trust), name, **labels)


@contextmanager
def replica(stack, service, host="127.0.0.1", port=None, trust=None, **settings):
    """One more replica of a stack's service, once it says that it is ready."""
    free_port, metrics_port = free_ports(2)
    port = port or free_port
    ports = {f"{service}_port": port, f"{service}_metrics_port": metrics_port}
    settings = {"host": host, "log_level": "error"} | ports | settings
    with extra(stack, "serve", service, **settings) as process:
        monitor = f"{'https' if trust else 'http'}://{host}:{metrics_port}"
        started = Replica(process, host, f"{host}:{port}", monitor, trust)
        wait_for(started.is_ready, 300)
        yield started


class _Resolver(socketserver.BaseRequestHandler):
    """Answers every question for IPv4 addresses with the server's `hosts`, and others with none."""

    def handle(self):
        query, channel = self.request
        end = query.index(b"\0", 12) + 5
        (kind,) = struct.unpack_from("!H", query, end - 4)
        hosts = [*self.server.hosts] if kind == _A_RECORD else []
        header = query[:2] + struct.pack("!5H", 0x8180, 1, len(hosts), 0, 0)
        record = struct.pack("!HHHIH", 0xC00C, _A_RECORD, 1, 0, 4)
        answers = b"".join(record + socket.inet_aton(host) for host in hosts)
        channel.sendto(header + query[12:end] + answers, self.client_address)


class ReplicaSet(ExitStack):
    """Each replica has its own loopback address, and a certificate that is kept in `folder`."""

    def __init__(self, stack, service, folder, **settings):
        super().__init__()
        self._stack, self._service, self.ca_file = stack, service, folder / "ca.pem"
        self._hosts = [f"127.0.1.{number}" for number in range(1, 10)]
        authority, identity = trustme.CA(), folder / "identity.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        certificate = authority.issue_cert(f"{service}.test", *self._hosts)
        certificate.private_key_and_cert_chain_pem.write_to_path(identity)
        self._settings = settings | {"tls_cert": identity, "tls_key": identity}
        (self._port,) = free_ports(1)
        self._dns = self.enter_context(socketserver.UDPServer(("127.0.0.1", 0), _Resolver))
        self._dns.hosts = []
        threading.Thread(target=self._dns.serve_forever, daemon=True).start()
        self.callback(self._dns.shutdown)

    def client(self, **options):
        """A client that looks the service's name up in this set's own name server."""
        target = f"dns://127.0.0.1:{self._dns.server_address[1]}/{self._service}.test:{self._port}"
        return Client(**{self._service: target}, ca_file=self.ca_file, **options)

    def add(self):
        host, trust = self._hosts.pop(0), ssl.create_default_context(cafile=self.ca_file)
        new = replica(self._stack, self._service, host, self._port, trust, **self._settings)
        started = self.enter_context(new)
        self._dns.hosts.append(host)
        return started

    def remove(self, old):
        """As an orchestrator does: take it out of the name, then send SIGTERM."""
        self._dns.hosts.remove(old.host)
        old.process.terminate()
        assert old.process.wait(60) == 0


def small_window_channel(address):
    """A channel that buffers little of what is not read, like a robot on a poor link."""
    return grpc.insecure_channel(
        address, [("grpc.http2.bdp_probe", 0), ("grpc.use_local_subchannel_pool", 1)]
    )
