"""Work for the trainers."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from varisource_schemas.base import Reply, Request, storable
from varisource_schemas.baselines import BaselineChoice, TimeRange
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.sizes import MAX_SOURCES
from varisource_schemas.steering import Causes, Movements
from varisource_schemas.streams import JobState, Seed

MAX_REASON_LENGTH = 2_000

JobKind = Literal["first_model", "training", "rescoring", "new_limits"]


class TrainingRequest(Request):
    """Fit a model, which then waits to be promoted. A setting that is left out is the stream's."""

    kind: Literal["training"]
    baseline: BaselineChoice = BaselineChoice()
    exclusion_reason: Annotated[
        str,
        Field(max_length=MAX_REASON_LENGTH, description="Why `baseline.exclude` leaves scans out."),
        AfterValidator(storable),
    ] = ""
    method: str | None = Field(default=None, max_length=32)
    n_sources: int | None = Field(
        default=None, ge=1, le=MAX_SOURCES, description="With null, the data decide."
    )
    seed: Seed | None = None
    recipe: RecipeOptions | None = None
    causes: Causes | None = Field(
        default=None, description="The tags that steer sources. With null, the model chooses."
    )
    movements: Movements | None = Field(default=None, description="Each is made a source.")


class RescoringRequest(TimeRange):
    """Score the stored scans, or those of a time range, with a model.

    With the active model, the scans are then shown with its scores. Another model's are only added,
    to be read with `?model=`. No score is overwritten, no chart advances and no result is
    published.
    """

    kind: Literal["rescoring"]
    model: int | None = Field(default=None, ge=1, description="By default the active one.")


JobRequest = Annotated[TrainingRequest | RescoringRequest, Field(discriminator="kind")]


class Job(Reply):
    """Each trainer does one job at a time, oldest first.

    A re-scoring pauses while a training waits. A job that is interrupted goes on from its last
    stored step: the fitted model, or a chunk of scores. A stopped trainer hands its job back at
    once, and a killed one's is taken over after about 20 seconds. Three deaths at one step fail the
    job. An outage of the database counts as none.
    """

    id: int
    kind: JobKind = Field(
        description="new_limits: a training that new limits needed. It puts its model to use."
    )
    state: JobState
    progress: float = Field(description="From 0 to 1.")
    step: str
    error: str | None = Field(description="Why the last try failed, until one succeeds.")
    model: int | None = Field(description="The model that it has fitted, or scores with.")
    request: JobRequest | None = Field(description="With its defaults; null for a first model.")
    scans: int | None = Field(description="How many scans the request chose.")
    reason: str | None = Field(default=None, description="That was given for new limits.")
    requested_by: str
    created_at: datetime | None
