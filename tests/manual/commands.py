"""Writes the commands and settings of docs/reference/commands.md: python -m tests.manual.commands

The words come from each option's help and each setting's description, so change them there.
"""

import inspect
import re
from enum import EnumType
from pathlib import Path
from typing import Literal, get_args, get_origin

from typer.main import get_command

from tests.manual.blocks import with_block
from varisource.readers.options import OPTIONS
from varisource_schemas.kafka import KafkaSettings
from varisource_services.cli import recipes
from varisource_services.cli.main import app
from varisource_services.settings import Settings

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "commands.md"

GROUPS = {
    "reading options": {each.name for each in OPTIONS},
    "recipe options": {each.name for each in recipes._OPTIONS},
}
KAFKA = {
    "bootstrap": "The brokers, as HOST:PORT,HOST:PORT. With it, `serve` also uses Kafka.",
    "scans_topic": "The topic that lines write to.",
    "results_topic": "The topic for scores and verdicts.",
    "group": "The workers' consumer group.",
    "session_seconds": "How long a dead worker's partitions wait for another worker.",
    "security_protocol": "By default SASL_SSL with a password, SSL with a certificate, and "
    "otherwise PLAINTEXT. SASL_PLAINTEXT must be named.",
    "sasl_mechanism": "It may also be SCRAM-SHA-256 or PLAIN.",
    "username": "The SASL user.",
    "password": "That user's password.",
    "ca_file": "The brokers' certificate authority in PEM format, if the system doesn't trust it.",
    "certificate_file": "A client certificate in PEM format.",
    "key_file": "That certificate's key.",
    "key_password": "That key's password.",
}
# Flags, variables, and examples that Markdown would take for emphasis or a tag.
_CODE = re.compile(r"`[^`]*`|(--[a-z][a-z-]*|VARISOURCE_\w+|\{\S+\}|'')")


def commands(group=None, path=()):
    """Each command with its full name, such as "tokens create"."""
    for name, command in (group or get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def _prose(text):
    return _CODE.sub(
        lambda found: f"`{found[1]}`" if found[1] else found[0], " ".join(text.split())
    )


def _item(name, meaning, default):
    if default is None or default is False or default == "":
        return f"- `{name}`: {_prose(meaning)}"
    shown = "true" if default is True else default
    return f"- `{name}` (`{shown}`): {_prose(meaning)}"


def _written(parameter):
    """As it is typed, with its choices or the word that stands for its value."""
    if parameter.param_type_name == "argument":
        return (parameter.metavar or parameter.name).upper()
    flags = "/".join(parameter.opts + parameter.secondary_opts)
    value = parameter.metavar or "|".join(_choices(parameter.type_descriptor.annotation))
    if parameter.required and not value:
        value = parameter.name.upper()
    return f"{flags} {value}".strip()


def _choices(kind):
    if isinstance(kind, EnumType):
        return [each.value for each in kind]
    return get_args(kind) if get_origin(kind) is Literal else []


def _option(parameter):
    meaning = parameter.help
    low, high = (getattr(parameter, end, None) for end in ("min", "max"))
    if low and high:
        ends = (
            f"{end:,}" if isinstance(end, int) else f"{end:f}".rstrip("0") for end in (low, high)
        )
        meaning += " From {} to {}.".format(*ends)
    if parameter.multiple and "repeated" not in meaning:
        meaning += " May be repeated."
    return _item(_written(parameter), meaning, parameter.default)


def _listed(parameters):
    """Under the headings that --help gives them."""
    panels = {}
    for each in parameters:
        panels.setdefault(each.rich_help_panel, []).append(_option(each))
    return [
        (f"{panel}:\n\n" if panel and len(panels) > 1 else "") + "\n".join(items)
        for panel, items in panels.items()
    ]


def _groups_of(command):
    names = {each.name for each in command.params}
    return {title: group for title, group in GROUPS.items() if group <= names}


def _command(name, command, described):
    """`described` holds the options that stand further up the page, which are only named."""
    groups = _groups_of(command)
    own = [each for each in command.params if not any(each.name in g for g in groups.values())]
    repeated = [each for each in own if _option(each) in described]
    new = [each for each in own if each not in repeated]
    described.update(map(_option, new))
    usage = " ".join([name, *(_written(each) for each in own if each.required)])
    shared = [f"`{each.opts[0]}`" for each in repeated if not each.required]
    shared += [f"the [{title}](#{title.replace(' ', '-')})" for title in groups]
    text = _prose(inspect.cleandoc(command.help))
    if shared:
        *most, last = shared
        text += f" It takes {', '.join(most)}{' and ' if most else ''}{last}."
    return [f"### `{usage}`", text, *_listed(new)]


def _group(title):
    command = next(each for _, each in commands() if title in _groups_of(each))
    return _listed(each for each in command.params if each.name in GROUPS[title])


def _settings(model, meanings):
    prefix = model.model_config["env_prefix"]
    return "\n".join(
        _item(prefix + name.upper(), meanings[name], field.default)
        for name, field in model.model_fields.items()
    )


def _variables_of_options():
    flags = {}
    for _, command in commands():
        for each in command.params:
            for variable in [each.envvar] if isinstance(each.envvar, str) else each.envvar or []:
                if variable.removeprefix("VARISOURCE_").lower() not in Settings.model_fields:
                    flags[variable] = each.opts[0]
    return "\n".join(_item(name, f"Sets {flag}.", None) for name, flag in flags.items())


def up_to_date(page):
    described = set()
    meanings = {name: field.description for name, field in Settings.model_fields.items()}
    blocks = {
        "commands": [part for each in commands() for part in _command(*each, described)],
        **{title: _group(title) for title in GROUPS},
        "settings": [f"{_settings(Settings, meanings)}\n{_variables_of_options()}"],
        "kafka": [_settings(KafkaSettings, KAFKA)],
    }
    for name, parts in blocks.items():
        page = with_block(page, name, "\n\n".join(parts))
    return page


if __name__ == "__main__":
    PAGE.write_text(up_to_date(PAGE.read_text()))
