"""A Redis that other programs use too, or that is behind TLS."""

import subprocess
import time

import pytest

from kgstore.errors import InputError
from lacq_workers.broker import Broker
from lacq_workers.records import BrokerError
from tests.workers.rig import free_port, kill, until


def test_another_apps_long_task_is_not_delivered_again(redis):
    broker = Broker(redis.url(14))
    with broker.redis() as client:
        client.hset("unacked", "theirs", '[{"headers": {}, "properties": {"delivery_info": {}}}, "", "celery"]')
        client.zadd("unacked_index", {"theirs": time.time() - 86_400})
        with broker.app.connection_for_read() as connection:
            connection.default_channel.qos.restore_visible(interval=1)  # as a worker does from time to time
        assert client.hexists("unacked", "theirs") and not client.exists("celery")


@pytest.fixture
def private_tls(tmp_path):
    """The port of a Redis whose certificate is its own CA, and that file."""
    certificate, key, port = tmp_path / "my ca.pem", tmp_path / "key.pem", free_port()
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-days", "1"]
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request, *names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    options = ["--port", "0", "--bind", "127.0.0.1", "--tls-port", str(port), "--tls-auth-clients", "no", "--save", ""]
    files = ["--tls-cert-file", certificate, "--tls-key-file", key]
    server = subprocess.Popen(["redis-server", *options, *files], cwd=tmp_path, stdout=subprocess.DEVNULL)
    yield port, certificate
    kill(server)


def test_a_private_ca(private_tls, start_worker, tmp_path):
    port, certificate = private_tls
    query = f"?ssl_ca_certs={str(certificate).replace(' ', '%20')}"
    broker = Broker(f"rediss://127.0.0.1:{port}/0{query}")
    until(lambda: broker.check() is None)
    broker.send("a job", "a queue")
    with broker.redis() as client:
        assert client.llen("a queue") == 1
    start_worker(broker.url, "--workspace", tmp_path / "workspace", "worker")
    for url in (f"rediss://127.0.0.1:{port}", f"rediss://localhost:{port}{query}"):
        with pytest.raises(BrokerError, match=r"is not trusted: .*ssl_ca_certs=FILE"):
            Broker(url).check()
    with pytest.raises(InputError, match="no readable file of PEM certificates"):
        Broker(f"rediss://127.0.0.1:{port}{query}.missing")
