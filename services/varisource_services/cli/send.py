import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

import typer

from varisource.errors import VarisourceError
from varisource.readers import ReadOptions
from varisource_services.cli.progress import show_progress
from varisource_services.cli.reading import printable, read_data, with_read_options

if TYPE_CHECKING:
    from varisource_schemas.scans import Outcome
    from varisource_schemas.streams import Stream, StreamSettings

NEW_STREAM = "If the stream is new"


def _setting(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel=NEW_STREAM)


@with_read_options
def send(
    data: Annotated[str, typer.Argument(help="A table of parts, or a folder or glob of files.")],
    stream: Annotated[str, typer.Option(help="It is created if it is missing.")],
    url: Annotated[str, typer.Option(envvar="VARISOURCE_URL", help="Of the service.")],
    read_options: ReadOptions,
    token: Annotated[
        str, typer.Option(envvar=["VARISOURCE_TOKEN", "VARISOURCE_ADMIN_TOKEN"], show_default=False)
    ] = "",
    history: Annotated[
        bool, typer.Option("--history", help="Old scans: keep them off the live charts.")
    ] = False,
    unit: Annotated[str | None, _setting("The unit of z, such as mm.")] = None,
    x_unit: Annotated[str | None, _setting("The unit of x, if it is another.")] = None,
    baseline_parts: Annotated[int | None, _setting("Scans to train on; 1000 by default.")] = None,
    time_zone: Annotated[str | None, _setting("Of times with no zone; UTC by default.")] = None,
    method: Annotated[str | None, _setting("auto by default.")] = None,
    sources: Annotated[int | None, _setting("By default the data decide.")] = None,
) -> None:
    """Send scans to a running service. Sending the same ones again adds nothing."""
    from varisource_services.client import StreamClient

    if not token.strip():
        raise VarisourceError("A token is needed. Give --token, or set VARISOURCE_TOKEN.")
    settings = _settings(
        stream,
        unit=unit,
        x_unit=x_unit,
        baseline_parts=baseline_parts,
        time_zone=time_zone,
        method=method,
        n_sources=sources,
    )
    with closing(StreamClient(url, token.strip(), stream)) as client:
        existing = client.find()
        if existing:
            _check_agreement(existing, settings)
        scans = read_data(data, read_options)
        if not existing:
            client.set_up(settings)
            typer.echo(f"Created stream {stream}.")
        outcomes: list[Outcome] = []
        with show_progress() as progress:
            progress(0, "Sending")
            for batch in client.send(scans, history):
                outcomes += batch
                progress(len(outcomes) / len(scans), "Sending")
        typer.echo(_count(outcomes))
        typer.echo(_state(client.get()))
    if rejections := _rejections(outcomes):
        typer.echo("\n".join(rejections), err=True)
        raise typer.Exit(1)


def _settings(stream: str, **given: object) -> "StreamSettings":
    from pydantic import ValidationError

    from varisource_schemas.base import explain
    from varisource_schemas.streams import STREAM_NAME_PATTERN, StreamSettings

    if not re.fullmatch(STREAM_NAME_PATTERN, stream):
        raise VarisourceError(
            f"{stream!r} can't name a stream. Use up to 64 letters, digits, dots, dashes and "
            "underscores, starting with a letter or digit."
        )
    try:
        return StreamSettings.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        raise VarisourceError(explain(error.errors())) from None


def _check_agreement(stream: "Stream", wanted: "StreamSettings") -> None:
    for field in sorted(wanted.model_fields_set):
        if (actual := getattr(stream, field)) != getattr(wanted, field):
            raise VarisourceError(
                f"Stream {stream.name} exists, and its {field} is {actual!r}. "
                "Leave that option out, or send to another stream."
            )


def _count(outcomes: Sequence["Outcome"]) -> str:
    counts = Counter(outcome.status for outcome in outcomes)
    flagged = sum(o.status == "scored" and bool(o.score and o.score.flag) for o in outcomes)
    return (
        f"Sent {len(outcomes):,} scans: {counts['scored']:,} scored ({flagged:,} flagged), "
        f"{counts['waiting']:,} waiting, {counts['duplicate']:,} duplicate, "
        f"{counts['rejected']:,} rejected."
    )


def _state(stream: "Stream") -> str:
    if stream.active_model:
        kind = "provisional model" if stream.provisional else "model"
        return f"Stream {stream.name} has {stream.scans:,} scans, and {kind} {stream.active_model}."
    if stream.training is None:
        return f"The baseline has {stream.scans:,} of the {stream.baseline_parts:,} scans it needs."
    if stream.training.error:
        return f"Training failed, and is tried again as parts arrive: {stream.training.error}"
    return "The model is being trained; the waiting scans are scored when it is done."


def _rejections(outcomes: Sequence["Outcome"]) -> list[str]:
    """A line for each kind, with its first case. Messages that differ only in numbers are one."""
    kinds: dict[str, list[str]] = {}
    for outcome in outcomes:
        if refusal := outcome.rejection:
            case = f"as {refusal.cause}, such as part {outcome.part_id}: {refusal.message}"
            kinds.setdefault(re.sub(r"\d+", "", refusal.message), []).append(case)
    return [printable(f"error: {len(cases):,} rejected {cases[0]}") for cases in kinds.values()]
