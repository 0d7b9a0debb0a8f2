"""Users' text, made safe to print, as the bridge on a line PC does too."""

from varisource_schemas.terminal import printable

__all__ = ["printable"]
