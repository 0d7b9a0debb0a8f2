import subprocess
import sys

MAIN = "from varisource_services.cli.main import main; main()"


def varisource(*arguments, python_options=()):
    """In a new interpreter, which shows what it imports. Otherwise `processes.run` is quicker."""
    command = [sys.executable, *python_options, "-c", MAIN, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def imported(*arguments):
    done = varisource(*arguments, python_options=("-X", "importtime"))
    assert done.returncode == 0
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
