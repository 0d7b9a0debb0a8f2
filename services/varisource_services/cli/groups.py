"""Options that several commands share, and that each receives as one value."""

import functools
import inspect
from collections.abc import Callable, Sequence
from types import GenericAlias
from typing import Annotated, Any, get_args

import typer

Command = Callable[..., None]


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def option(name: str, kind: Any, default: Any, flags: str = "", **more: Any) -> inspect.Parameter:
    """For a field of this type. A tuple of any length may be repeated, and None is neither a
    switch's yes nor its no. `more` goes to Typer."""
    opposite = "/" + flag_of(f"no_{name}") if kind == bool | None else ""
    if get_args(kind)[1:] == (...,):
        kind, default = GenericAlias(list, get_args(kind)[0]) | None, None
    annotation = Annotated[kind, typer.Option(flags or flag_of(name) + opposite, **more)]
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=default, annotation=annotation)


def with_group(
    command: Command,
    name: str,
    options: Sequence[inspect.Parameter],
    combine: Callable[[dict[str, Any]], object],
) -> Command:
    """Typer sees `options` in place of the parameter `name`, which gets what `combine` makes
    of those that the user has set."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [*(each for each in signature.parameters.values() if each.name != name), *options]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {
            each.name: value
            for each in options
            if (value := arguments.pop(each.name, each.default)) != each.default
        }
        command(**arguments, **{name: combine(given)})

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
