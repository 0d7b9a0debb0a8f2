from tests.e2e.service.processes import run


def succeed(*arguments, **settings):
    result = run(*arguments, **{name: str(value) for name, value in settings.items()})
    assert result.returncode == 0, result.stderr
    return result.stdout
