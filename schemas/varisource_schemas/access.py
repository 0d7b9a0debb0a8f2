"""Who may do what, and who did."""

from typing import Literal

Role = Literal["line", "viewer", "engineer", "admin"]
