"""Options that several commands share, and that each receives as one value."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

Command = Callable[..., None]


def keyword_option(name: str, kind: Any, default: Any, flag: str, **more: Any) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(flag, **more)]
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=default, annotation=annotation)


def with_group(
    command: Command,
    name: str,
    options: Sequence[inspect.Parameter],
    combine: Callable[[dict[str, Any]], object],
) -> Command:
    """Typer sees `options` in place of the parameter `name`, which gets their values combined."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [*(each for each in signature.parameters.values() if each.name != name), *options]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        values = {each.name: arguments.pop(each.name, each.default) for each in options}
        command(**arguments, **{name: combine(values)})

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
