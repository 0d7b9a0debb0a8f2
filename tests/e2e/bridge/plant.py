"""A service that can be killed, and the bridge as a real process."""

import shlex
import subprocess
from contextlib import suppress
from itertools import count

import httpx

from tests.e2e.processes import eventually
from tests.integration.harness import BASELINE, HEIGHTS, SETTINGS, TOKEN, messages
from tests.servers import free_port
from tests.servers.plc import NAMESPACE
from tests.servers.services import environment, fork

PATIENT = 600  # a deadline that no busy machine misses
PEAK_LIMIT = float(HEIGHTS.max()) + 0.5
TOO_HIGH = HEIGHTS[0] * 2 * PEAK_LIMIT / HEIGHTS[0].max()


class Plant:
    def __init__(self, folder, **settings):
        self._folder, self._port, self._settings = folder, free_port(), settings
        self.url, self._numbers = f"http://127.0.0.1:{self._port}", count(1)
        self.http = httpx.Client(
            base_url=f"{self.url}/v1",
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=120,
            trust_env=False,
        )
        self.start()

    def start(self):
        def answers():
            assert self._process.is_alive()
            with suppress(httpx.TransportError):
                return self.http.get("/streams").is_success

        command = "serve", "--data-dir", self._folder, "--port", self._port
        self._process = fork(command, environment(admin_token=TOKEN, **self._settings))
        eventually(answers)

    def kill(self):
        self._process.kill()
        self._process.join()

    def stop(self):
        self.http.close()
        self._process.terminate()
        self._process.join()

    def call(self, method, path, body=None, **query):
        response = self.http.request(method, path, json=body, params=query)
        assert response.is_success, response.text
        return response.json()

    def new_stream(self, **settings):
        """It has no model, so its verdicts are none."""
        name = f"line{next(self._numbers)}"
        self.call("PUT", f"/streams/{name}", SETTINGS | settings)
        return name

    def trained_stream(self, baseline=BASELINE):
        name = self.new_stream(baseline_parts=baseline)
        self.call("POST", f"/streams/{name}/scans", {"scans": messages(0, baseline)})
        eventually(lambda: self.call("GET", f"/streams/{name}")["active_model"])
        eventually(lambda: all(part["model"] for part in self.items(name, "parts")))
        peak = {"quantity": "peak_height", "high": PEAK_LIMIT}
        self.call("PUT", f"/streams/{name}/specifications/peak", peak)
        return name

    def line_token(self, stream):
        token = {"name": f"bridge{next(self._numbers)}", "role": "line", "streams": [stream]}
        return self.call("POST", "/tokens", token)["token"]

    def items(self, stream, what, **query):
        return self.call("GET", f"/streams/{stream}/{what}", limit=1000, **query)["items"]

    def part_ids(self, stream):
        parts = sorted(self.items(stream, "parts"), key=lambda part: part["sequence"])
        return [part["part_id"] for part in parts]


class Bridge:
    """`door` is the rest of its TOML file, and `secrets` are variables."""

    def __init__(self, folder, plant, stream, door, deadline=PATIENT, **secrets):
        self.config, self._log = folder / "bridge.toml", folder / "bridge.log"
        self._settings = f'url = "{plant.url}"\nstream = "{stream}"\n{door}'
        self._deadline = deadline
        self.variables = environment(**{"token": plant.line_token(stream)} | secrets)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log)

    @property
    def log(self):
        return self._log.read_text()

    def restart(self, deadline=None):
        self.kill()
        self.start(deadline)

    def configure(self, deadline=None):
        self.config.write_text(f"deadline_seconds = {deadline or self._deadline}\n{self._settings}")

    def start(self, deadline=None):
        self.configure(deadline)
        with self._log.open("w") as log:
            self.process = fork(["bridge", self.config], self.variables, outputs=[log, log])

    def kill(self):
        self.process.kill()
        self.process.join()

    def until(self, condition):
        def holds():
            assert self.process.is_alive(), self.log
            return condition()

        return eventually(holds)

    def says(self, text):
        self.until(lambda: text in self.log)

    def exit_code(self):
        self.process.join(240)
        return self.process.exitcode

    def refusal(self):
        """The one line with which it ends at once."""
        with self:
            assert self.exit_code() == 1
        assert "Traceback" not in self.log
        return self.log.splitlines()[-1]


def opcua(plc, security='security = "none"', curves=None, **changes):
    names = {"trigger": "Trigger", "done": "Done", "verdict": "Verdict", "ready": "Ready"}
    names |= {"heartbeat": "Heartbeat", "part_id": "PartId"} | changes
    nodes = "\n".join(f'{key} = "ns=2;s={name}"' for key, name in names.items())
    curves = curves or 'profile = {z = "ns=2;s=Z", points = "ns=2;s=Points"}'
    tags = f'tags = {{cavity = "nsu={NAMESPACE};s=Cavity", oil = "ns=2;s=Oil"}}'
    return (
        f'[opcua]\nurl = "{plc.url}"\npoll_seconds = 0.005\n{security}\n{nodes}\n{curves}\n{tags}\n'
    )


def openssl(folder, *commands):
    for command in commands:
        command = ["openssl", *shlex.split(command)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
