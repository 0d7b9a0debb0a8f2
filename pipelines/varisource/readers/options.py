"""What a user can say about a file when the readers would take it otherwise."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias

from varisource.errors import ReadError

Layout: TypeAlias = Literal["wide", "long", "xz", "grid", "cloud"]
DecimalMark: TypeAlias = Literal["point", "comma"]


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is left as None is worked out from the file.

    A column is given by its header or by its number from 1, and a run of them as `FIRST:LAST`.
    `intrinsics` is fx, fy, cx, cy in pixels. Units are lengths such as "mm" or "1/5000 m":
    `depth_unit` of an image's values, `length_unit` of a cloud, a height map and its steps.
    Without `builtin_codes`, sensors' usual codes for no reading are real values.
    """

    layout: Layout | None = None
    id_column: str | None = None
    time_column: str | None = None
    tag_columns: tuple[str, ...] = ()
    sample_columns: tuple[str, ...] = ()
    x_column: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    sheet: str | None = None
    decimal: DecimalMark | None = None
    day_first: bool | None = None
    encoding: str = "utf-8-sig"
    intrinsics: tuple[float, float, float, float] | None = None
    depth_unit: str | None = None
    length_unit: str | None = None
    x_step: float | None = None
    y_step: float | None = None
    # Left out of the repr, which names the state that `send --watch` has kept so far.
    builtin_codes: bool = field(default=True, repr=False)

    def for_recipe(self, builtin_codes: bool) -> Self:
        """A recipe that takes the codes for real values must get them unmasked."""
        if builtin_codes and not self.builtin_codes:
            raise ReadError(
                "The recipe masks the built-in no-reading codes, so --no-builtin-codes would do "
                "nothing. Leave it out, or use a model or stream that was set up with it."
            )
        return replace(self, builtin_codes=builtin_codes)
