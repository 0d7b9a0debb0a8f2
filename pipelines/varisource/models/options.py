"""Checking the settings that a caller gives a method."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from varisource.errors import FitError


class Options(BaseModel):
    """The base of each method's settings. By itself it stands for a method that has none."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(part for part in problem["loc"] if str(part) == part)
            if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
                known = ", ".join(cls.model_fields) or "none"
                raise FitError(
                    f"Unknown method option {name!r}. This method takes {known}."
                ) from error
            raise FitError(f"Method option {name!r} can't be used: {problem['msg']}.") from error
