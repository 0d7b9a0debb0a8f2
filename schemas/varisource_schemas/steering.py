"""What ties a source to something that the plant knows: a tag, or a plain movement."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from varisource_schemas.base import Reply, Request, storable
from varisource_schemas.sizes import MAX_CHANNEL_NAME_LENGTH, MAX_SOURCES, MAX_TAGS
from varisource_schemas.tags import TagName


class Setting(Reply):
    """A source's scale in its tag's own unit."""

    typical: float = Field(description="The tag's value at a coordinate of 0.")
    per_sigma: float = Field(description="The change of the tag that moves the source by `sigma`.")
    error: float = Field(description="The standard error of `per_sigma`, as a share of it.")
    span: tuple[float, float] = Field(description="The baseline's lowest and highest value.")
    independent: bool = Field(
        description="Whether the baseline set it to chosen levels, apart from time and from the "
        "other tags, as in a designed experiment."
    )

    def as_if(self, sigmas: float) -> float:
        """The tag's value that goes with a coordinate of so many standard deviations."""
        return self.typical + self.per_sigma * sigmas


class Steering(Reply):
    tag: str
    follows: float = Field(description="Its correlation with the tag, on held-out runs of parts.")
    setting: Setting | None = Field(description="Null for a tag of groups.")
    groups: dict[str, float] = Field(description="Each group's mean, in multiples of `sigma`.")
    together: list[str] = Field(
        description="Tags that moved with this one in the baseline. Any of them may be the cause."
    )
    also: list[str] = Field(description="Tags that moved apart from it, and do the same to parts.")

    def turned_round(self) -> Self:
        setting = self.setting
        setting = setting and setting.model_copy(update={"per_sigma": -setting.per_sigma})
        groups = {value: -mean for value, mean in self.groups.items()}
        return self.model_copy(update={"setting": setting, "groups": groups})


class PlainMovement(Request):
    """Of a whole profile or, with `between`, of the feature that lies there."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: Literal["shift", "height", "width", "level", "tilt", "bow"]
    between: tuple[float, float] | None = Field(default=None, description="From this x to that.")
    channel: Annotated[str, Field(max_length=MAX_CHANNEL_NAME_LENGTH), AfterValidator(storable)] = (
        ""
    )

    @model_validator(mode="after")
    def _is_of_a_stretch(self) -> Self:
        if self.between and self.kind in ("tilt", "bow"):
            raise ValueError(f"a {self.kind} is of the whole profile, so leave `between` out")
        if self.between and self.between[0] >= self.between[1]:
            raise ValueError("between must run from a lower x to a higher one")
        return self


Causes = Annotated[list[TagName], Field(max_length=MAX_TAGS)]
Movements = Annotated[list[PlainMovement], Field(max_length=MAX_SOURCES)]
