"""Learn the few sources behind part-to-part variation, and score new parts on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from varisource.errors import VarisourceError
from varisource.scans import Scan
from varisource_schemas.channels import Channel

if TYPE_CHECKING:
    from varisource.model import VariationModel, load
    from varisource.readers import read
    from varisource.spc.episodes import find_alarms
    from varisource_schemas.recipe import RecipeOptions

__all__ = [
    "Channel",
    "RecipeOptions",
    "Scan",
    "VariationModel",
    "VarisourceError",
    "find_alarms",
    "load",
    "read",
]

# These take seconds to import, which `varisource --help` should not wait for.
_LAZY = {
    "RecipeOptions": "varisource_schemas.recipe",
    "VariationModel": "varisource.model",
    "find_alarms": "varisource.spc.episodes",
    "load": "varisource.model",
    "read": "varisource.readers",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'varisource' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
