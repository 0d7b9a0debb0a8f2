import subprocess
import sys

MAIN = "from varisource_services.cli.main import main; main()"


def varisource(*arguments, python_options=()):
    command = [sys.executable, *python_options, "-c", MAIN, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)
