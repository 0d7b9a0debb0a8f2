"""The product as a user gets it: installed into an empty environment, far from the checkout."""

import inspect
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import httpx
import numpy as np
import pytest

from tests.e2e.processes import environment
from tests.integration.harness import HEIGHTS

CHECKOUT = Path(__file__).parents[2]
PACKAGES = ("schemas/varisource_schemas", "pipelines/varisource", "services/varisource_services")


def call(*command, cwd, env=None):
    done = subprocess.run([*map(str, command)], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def uv(*arguments, cwd):
    return call(sys.executable, "-m", "uv", "--quiet", *arguments, cwd=cwd)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, CHECKOUT, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Each environment is made anew in one place, so that libraries are compiled only once."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def apart(home):
    """Variables that lead nowhere near the checkout."""
    leads_there = ("PYTHONPATH", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in environment().items() if name not in leads_there}
    lend_bytecode(home / "bytecode", home / "env")
    return kept | {"PATH": os.defpath, "PYTHONPYCACHEPREFIX": str(home / "bytecode")}


def lend_bytecode(cache, env):
    """That of this process's libraries. Python ignores any whose source's time or size differs."""
    for module in list(sys.modules.values()):
        compiled = Path(inspect.getattr_static(module, "__cached__", None) or "")
        if compiled.is_file() and "varisource" not in module.__name__:
            folder = str(compiled.parents[1]).replace(sys.prefix, str(env), 1)
            (target := cache / folder.lstrip("/")).mkdir(parents=True, exist_ok=True)
            shutil.copy(compiled, target)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, home):
    """The environment's folder of programs."""
    constraints = CHECKOUT / "constraints.txt"
    if request.param == "wheel":
        source = request.getfixturevalue("wheel")
    else:
        source = f"git+{CHECKOUT.as_uri()}@{call('git', 'rev-parse', 'HEAD', cwd=CHECKOUT).strip()}"
    uv("venv", "--clear", "--python", sys.executable, "env", cwd=home)
    uv("pip", "install", "--python", "env", "--constraint", constraints, source, cwd=home)
    return home / "env" / "bin"


def test_the_wheel_holds_the_three_packages_whole_and_nothing_else(wheel):
    listing = "git", "ls-files", "--cached", "--others", "--exclude-standard", *PACKAGES
    wanted = {path.partition("/")[2] for path in call(*listing, cwd=CHECKOUT).splitlines()}
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert held == wanted
    assert {Path(name).suffix for name in held} == {".py", ".typed", ".html", ".js", ".css", ".svg"}


def test_it_does_not_see_the_checkout(installed, apart, tmp_path):
    where = "import sys, varisource_services as s; print(s.__file__, *sys.path)"
    found = call(installed / "python", "-c", where, cwd=tmp_path, env=apart)
    assert found.startswith(str(installed.parent)) and str(CHECKOUT) not in found
    version = call(installed / "varisource", "--version", cwd=tmp_path, env=apart)
    assert version == f"varisource {metadata.version('varisource')}\n"


def test_the_demo_runs(installed, apart, tmp_path):
    demo = "demo", "--exit", "--line", "gasket", "--method", "pca"
    assert "faulty parts" in call(installed / "varisource", *demo, cwd=tmp_path, env=apart)
    assert "Gasket line" in (tmp_path / "varisource-data" / "demo-report.html").read_text()


def test_it_fits_and_scores(installed, apart, tmp_path):
    np.savetxt(tmp_path / "parts.csv", HEIGHTS[:60], delimiter=",")
    for command in (
        "fit parts.csv --method pca --sources 2 --out bead.model",
        "score bead.model parts.csv --out scores.csv",
    ):
        call(installed / "varisource", *command.split(), cwd=tmp_path, env=apart)
    heading, *scores = (tmp_path / "scores.csv").read_text().splitlines()
    assert "source_2" in heading and len(scores) == 60


def test_it_serves_the_workbench(installed, apart, tmp_path):
    command = installed / "varisource", "serve", "--port", "0"
    with subprocess.Popen(command, cwd=tmp_path, env=apart, stdout=subprocess.PIPE) as serve:
        try:
            url = serve.stdout.readline().split()[-1].decode()
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
                assets = re.findall(r'"(assets/[^"]+)"', http.get("/").text)
                assert "assets/main.js" in assets
                for path in *assets, "assets/pages/part.js", "docs":
                    assert http.get(path).raise_for_status().content
        finally:
            serve.terminate()
