"""Prometheus with the committed configuration and rules, but with its targets on loopback."""

import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import yaml

from tests.servers import free_port

COMMITTED = Path(__file__).parents[2] / "deploy" / "prometheus"
SCRAPE_SECONDS = 2


@dataclass
class Prometheus:
    process: subprocess.Popen
    url: str
    at: float | None = None

    def hold_when(self, *expressions):
        """If all give series, later queries see this moment, whatever scrapes then time out."""
        self.at = time.time() - SCRAPE_SECONDS  # no scrape from before then is still under way
        if not all(map(self.query, expressions)):
            self.at = None
        return self.at

    def query(self, expression):
        """The series that it gives; None while the server is starting."""
        assert self.process.poll() is None, "Prometheus has stopped"
        with suppress(httpx.TransportError):
            query = {"query": expression, "time": self.at}
            response = httpx.get(f"{self.url}/api/v1/query", params=query, trust_env=False)
            if response.status_code != 503:
                assert response.is_success, f"{expression}: {response.text}"
                return response.json()["data"]["result"]
        return None


def _on_loopback(targets):
    config = yaml.safe_load((COMMITTED / "prometheus.yml").read_text())
    every = f"{SCRAPE_SECONDS}s"
    config["global"] |= {"scrape_interval": every, "evaluation_interval": every}
    for job in config["scrape_configs"]:
        for discovery in [key for key in job if key.endswith("_sd_configs")]:
            del job[discovery]
        job["static_configs"] = [{"targets": [targets[job["job_name"]]]}]
    return config


@contextmanager
def running_prometheus(program, targets):
    """`targets` has a host:port for each job."""
    with tempfile.TemporaryDirectory(prefix="varisource-prometheus-") as name:
        folder, address = Path(name), f"127.0.0.1:{free_port()}"
        shutil.copytree(COMMITTED, folder, dirs_exist_ok=True)
        (folder / "prometheus.yml").write_text(yaml.safe_dump(_on_loopback(targets)))
        command = [
            program,
            f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address={address}",
            "--log.level=warn",
        ]
        with subprocess.Popen(command) as process:
            try:
                yield Prometheus(process, f"http://{address}")
            finally:
                process.kill()
