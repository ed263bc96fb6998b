"""Servers on loopback, and throwaway databases for them. The service's tests use these too."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import psutil

TOKEN = "a-token-for-tests"
POSTGRES = os.environ.get("FEWTRIALS_TEST_POSTGRES")


def administer(*statements):
    import psycopg

    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


@contextmanager
def throwaway_database(kind):
    """Its URL, which for SQLite is None."""
    if kind == "sqlite":
        yield None
        return
    name = f"fewtrials_{secrets.token_hex(6)}"
    administer(f"CREATE DATABASE {name}")
    try:
        yield f"{POSTGRES.rpartition('/')[0]}/{name}"
    finally:
        administer(f"DROP DATABASE {name} WITH (FORCE)")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    """`fewtrials serve`, or another command that takes --port, in a process group of its own."""

    def __init__(self, folder=None, database=None, workers=1, command=None):
        self.port = free_port()
        command = command or ["fewtrials", "serve", str(folder), "--workers", str(workers)]
        self._command = [sys.executable, "-m", *command, "--port", str(self.port)]
        self._environment = os.environ | {"FEWTRIALS_TOKEN": TOKEN, "FEWTRIALS_DATABASE": database or ""}
        self.client = self.connect()

    def connect(self):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        return httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}", headers=headers, timeout=30, trust_env=False
        )

    def start(self):
        self.process = subprocess.Popen(self._command, env=self._environment, start_new_session=True)
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and self.process.poll() is None:
            with suppress(httpx.TransportError):
                if self.client.get("/health").is_success:
                    return self
            time.sleep(0.02)
        self.kill()
        raise RuntimeError("The server did not start.")

    def kill(self):
        processes = self.processes() if self.process.poll() is None else []
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        while any(map(_is_alive, processes)):  # until then, one may hold the port
            time.sleep(0.01)

    def processes(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children()]

    def busy_workers(self):
        return [worker for worker in self.processes()[1:] if self._has_clients(worker)]

    def _has_clients(self, worker):
        with suppress(psutil.Error):
            return any(link.raddr and link.laddr.port == self.port for link in worker.net_connections("tcp"))
        return False

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:2]) for process in self.processes())

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(15)
        self.kill()


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False
