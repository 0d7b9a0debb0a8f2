"""The programs that read the files in deploy/, and what those files may ask of the product."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.main import get_command

from varisource_schemas.kafka import KafkaSettings
from varisource_services.cli.main import app
from varisource_services.runtime.listening import check_not_exposed
from varisource_services.settings import Settings

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
COMMANDS = get_command(app).commands
ODD_PASSWORD = "p@ss:/?#%41 'q\" $HOME \\ é"

_FETCHED = [ROOT / ".venv" / "tools" / folder for folder in ("bin", "conda/bin")]


def program(name):
    path = os.pathsep.join([*map(str, _FETCHED), os.environ["PATH"]])
    return shutil.which(name, path=path) or pytest.skip(
        f"{name} is not installed; ./run test fetches it where there are apt and micromamba"
    )


def attempt(*command, **variables):
    """With no other variables than these, so that the developer's own change nothing."""
    usual = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    return subprocess.run(command, env=usual | variables, capture_output=True, text=True)


def output(*command, **variables):
    result = attempt(*command, **variables)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def parsed(arguments):
    """A command's options, with their defaults. It raises for what the product wouldn't take."""
    name, *rest = arguments
    return COMMANDS[name].make_context(name, rest).params


def unknown_variables(command, names):
    known = {
        f"{settings.model_config['env_prefix']}{field}".upper()
        for settings in (Settings, KafkaSettings)
        for field in settings.model_fields
    }
    for option in COMMANDS[command].params:
        known.update(option.envvar if isinstance(option.envvar, list) else [option.envvar])
    return {name for name in names if name.startswith("VARISOURCE_")} - known


def check_it_starts(variables):
    """Raise as the image's API would, which listens on every address."""
    names = {name: f"VARISOURCE_{name.upper()}" for name in ("tls_cert", "behind_tls_proxy")}
    given = {field: variables[name] for field, name in names.items() if name in variables}
    check_not_exposed("0.0.0.0", Settings(**given))
