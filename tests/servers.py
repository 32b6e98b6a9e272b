"""Throwaway servers on loopback, for the benchmarks and the tests."""

import glob
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def await_port(port, process, timeout=20):
    deadline = time.monotonic() + timeout
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    raise RuntimeError(f"{process.args[0]} did not start listening on port {port}")


def postgres_programs():
    """The folder that holds initdb, or None."""
    found = [*sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return os.path.dirname(os.path.realpath(found[0])) if found[0] else None


def unprivileged():
    """Arguments for subprocess that leave root, as PostgreSQL and PgBouncer demand."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def server_folder():
    folder = tempfile.mkdtemp(prefix="test-server-", dir="/tmp")
    if owner := unprivileged():
        os.chown(folder, owner["user"], owner["group"])
    return folder


class Postgres:
    """Trusts the user `postgres`. Any other role needs its password."""

    def __init__(self, settings=()):
        self.folder, self.port, self.settings = server_folder(), free_port(), dict(settings)
        self.data = f"{self.folder}/data"
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        self._run(
            "initdb", "--no-sync", "--username=postgres", "--encoding=UTF8", "--locale=C", "--auth=trust"
        )
        with open(f"{self.data}/pg_hba.conf", "w") as rules:
            rules.write("host all postgres all trust\nhost all all all scram-sha-256\n")
        self.start()
        return self

    def __exit__(self, *_):
        if os.path.exists(f"{self.data}/postmaster.pid"):
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def start(self):
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": self.folder,
            "password_encryption": "scram-sha-256",  # the default only from PostgreSQL 14
        }
        flags = " ".join(f"-c {name}={value}" for name, value in {**settings, **self.settings}.items())
        self._run("pg_ctl", "start", "--wait", f"--log={self.folder}/log", f"--options={flags}")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def _run(self, program, *arguments):
        command = [f"{postgres_programs()}/{program}", *arguments, f"--pgdata={self.data}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **unprivileged())


@contextmanager
def database(server_url, options=""):
    """The URL of a new, empty database on the server."""
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} {options}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(server_url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def pgbouncer(url):
    """The URL of the same database through PgBouncer, in transaction mode with two server connections."""
    target, folder, port = urlsplit(url), server_folder(), free_port()
    with open(f"{folder}/pgbouncer.ini", "w") as config:
        config.write(
            f"[databases]\n* = host={target.hostname} port={target.port} user={target.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
    with subprocess.Popen([pgbouncer_program(), "--quiet", config.name], **unprivileged()) as server:
        try:
            await_port(port, server)
            yield at_port(url, port)
        finally:
            server.kill()
            shutil.rmtree(folder)


def pgbouncer_program():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def at_port(url, port):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{parts.username}@127.0.0.1:{port}").geturl()


@contextmanager
def redis():
    """The port of a Redis with its default settings."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                await_port(port, server)
                yield port
            finally:
                server.kill()
