"""Whether the line may pass a part, and why not."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from varisource_schemas.base import Reply

Verdict = Literal["pass", "fail", "none"]


class VerdictReason(Reply):
    rule: str | None = Field(
        description='The name of a specification, "(flag)", or null if it is about the whole scan.'
    )
    verdict: Literal["fail", "none"]
    message: str


FLAG_RULE = "(flag)"  # no specification can have this name
NO_RULES = VerdictReason(
    rule=None, verdict="none", message="There was no specification to judge it by."
)
NO_SCORE = VerdictReason(rule=None, verdict="none", message="It has no score yet.")


class Judgement(Reply):
    """A scan is judged once. Later rules and later models leave its verdict as it was given."""

    verdict: Verdict = Field(
        default="none",
        description="pass: it met every rule. fail: it broke one. none: it can't be judged. "
        "Let only `pass` through.",
    )
    # Most of a stream with no rules would be this one sentence, so it is stored as null.
    verdict_reasons: Annotated[
        tuple[VerdictReason, ...],
        BeforeValidator(lambda given: (NO_RULES,) if given is None else given),
    ] = Field(default=(NO_RULES,), description="Failures first. Empty for `pass`.")
    rules: int | None = Field(
        default=None, description="The version of the stream's rules. Null before it had any."
    )
    quantities: dict[str, float | None] | None = Field(
        default=None, description="Its value for each specification, by name."
    )
