"""Gauge studies: how much of what is measured comes from the measuring."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from varisource_schemas.base import Reply, Request, storable
from varisource_schemas.capability import Index

MAX_STUDY_SCANS = {"profile": 1_000, "surface": 200}
MAX_STUDY_READINGS = 20_000_000  # of profiles, which may be long

StudyKind = Literal["type_1", "crossed"]
Rating = Literal["acceptable", "marginal", "not_acceptable", "undecided"]
Term = Literal["part", "operator", "interaction", "repeatability"]
Component = Literal[Term, "grr", "reproducibility", "total"]
_Text = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(storable)]


class GaugeOptions(Request):
    part_tag: _Text | None = Field(
        default=None, description="The tag that names the part. By default the part id does."
    )
    operator_tag: _Text | None = Field(
        default=None, description="By default a tag named operator or appraiser, if there is one."
    )
    id_pattern: _Text | None = Field(
        default=None, description="How ids name both, such as {part}_{operator}_{trial}."
    )
    reference: list[_Text] = Field(
        default=[],
        max_length=100,
        description="NAME=VALUE: the true value of a Type 1 study's part, for the bias and Cgk.",
    )
    tolerance: list[_Text] = Field(
        default=[],
        max_length=100,
        description="NAME=WIDTH: to judge against, where no two limits give one or in their place.",
    )
    note: Annotated[str, Field(max_length=2_000), AfterValidator(storable)] = Field(
        default="", description="For the record: the scanner, the fixture, the master part."
    )


class AnovaRow(Reply):
    term: Term
    df: int
    sum_of_squares: float
    mean_square: float
    f: float | None
    p: float | None


class Variation(Reply):
    sigma: float
    of_variance: float = Field(description="Its share of the total variance: %contribution.")
    of_study: float = Field(description="Its sigma over the total sigma: %study variation.")
    of_tolerance: float | None = Field(description="Six of its sigmas over the tolerance.")
    of_process: float | None = Field(description="Its sigma over a source's in the baseline.")


class Crossed(Reply):
    anova: list[AnovaRow] = Field(description="With the interaction, if there are operators.")
    pooled: list[AnovaRow] | None = Field(
        description="Without it, where it isn't significant. The components then come from this."
    )
    components: dict[Component, Variation]
    ndc: int = Field(description="The number of distinct categories.")


class TypeOne(Reply):
    mean: float
    sigma: float
    reference: float | None
    bias: float | None
    bias_p: float | None = Field(description="Of the t-test that there is no bias.")
    spread: float | None = Field(description="The tolerance, or else a source's six sigmas.")
    cg: Index | None
    cgk: float | None


class StudiedQuantity(Reply):
    name: str = Field(description="source_N, or a specification's.")
    label: str
    unit: str
    tolerance: float | None
    rating: Rating
    message: str = Field(description="Why.")
    warnings: list[str]
    type_1: TypeOne | None
    crossed: Crossed | None
    values: list[list[list[float | None]]] = Field(description="By part, operator and trial.")


class GaugeStudy(Reply):
    kind: StudyKind
    parts: list[str]
    operators: list[str] = Field(description="Empty if none is named.")
    trials: int
    first_measured_at: datetime | None
    last_measured_at: datetime | None
    note: str
    warnings: list[str]
    quantities: list[StudiedQuantity] = Field(description="The sources, then the specifications.")
    noise: list[str] = Field(description="Where repeats differ most: a sentence for each channel.")
    noise_map: list[float | None] = Field(description="Their sigma at each of the model's points.")


class TextTable(Reply):
    title: str
    headers: list[str]
    rows: list[list[str]]


class SheetSection(Reply):
    """Of the quantity at the same place in the study."""

    tables: list[TextTable]
    figure: dict[str, Any]


class GaugeSheet(Reply):
    """A study's numbers as people read them. Its wording may change with any release."""

    title: str
    about: str
    summary: TextTable
    noise: dict[str, Any]
    sections: list[SheetSection]
    method: str


class ListedGaugeStudy(Reply):
    id: int
    model: int
    file: str
    created_at: datetime
    created_by: str
    kind: StudyKind
    ratings: dict[Rating, int] = Field(description="How many quantities have each.")


class StoredGaugeStudy(ListedGaugeStudy):
    study: GaugeStudy
    sheet: GaugeSheet
