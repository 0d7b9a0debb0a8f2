"""For the commands that work straight on the database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from varisource.errors import VarisourceError

if TYPE_CHECKING:
    from varisource_services.store.database import Database

ACTOR = "(command line)"

DataDir = Annotated[
    Path,
    typer.Option(
        envvar="VARISOURCE_DATA_DIR",
        help="The data folder of `serve`. VARISOURCE_DATABASE_URL overrides its database.",
    ),
]
DATA_DIR = Path("varisource-data")


@contextmanager
def opened(data_dir: Path) -> Iterator["Database"]:
    """It is not migrated yet."""
    from varisource_services.runtime.logs import configure_logging
    from varisource_services.settings import read_settings
    from varisource_services.store.database import Database

    configure_logging()
    settings = read_settings(data_dir=data_dir)
    # A new database in a mistyped folder would be one that no service knows.
    if settings.database_url is None and not data_dir.is_dir():
        raise VarisourceError(
            f"{data_dir} is no folder. Give the --data-dir of `varisource serve`, "
            "or set VARISOURCE_DATABASE_URL."
        )
    with closing(Database.from_settings(settings)) as database:
        yield database
