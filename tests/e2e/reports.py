from typer.testing import CliRunner

from varisource_services.cli.main import app

MARKUP = "</script><img src=x onerror=alert(1)>"


def in_process(*arguments):
    """Spares the seconds that a new process spends on imports."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done
