"""What a stream's verdicts go by."""

from datetime import datetime
from typing import Annotated

from pydantic import ConfigDict, Field

from varisource_schemas.base import Request
from varisource_schemas.capability import (
    MAX_SPECIFICATIONS,
    SPECIFICATION_NAME_PATTERN,
    Specification,
)

SpecificationName = Annotated[str, Field(pattern=SPECIFICATION_NAME_PATTERN)]


class Rules(Request):
    specifications: dict[SpecificationName, Specification] = Field(
        default={}, max_length=MAX_SPECIFICATIONS
    )
    fail_flagged: bool = Field(default=False, description="Whether a flagged part fails.")


class RulesVersion(Rules):
    """Each change to a specification, or to `fail_flagged`, makes a new one."""

    model_config = ConfigDict(extra="ignore")

    version: int
    models: dict[str, int] = Field(
        description="For each specification on a source: the model that it was set for."
    )
    first_sequence: int = Field(description="The first scan to arrive after it was made.")
    created_at: datetime
    created_by: str
