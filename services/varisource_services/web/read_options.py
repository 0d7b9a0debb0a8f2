"""The reading options as a module of the workbench, which builds its form from them."""

import json
from typing import Any, get_args

from varisource.readers.options import OPTIONS, Control, Option

_STEPS = {int: 1, float | None: "any"}  # of the inputs that take numbers


def _field(option: Option, control: Control) -> dict[str, Any]:
    values = control.choices and (get_args(get_args(option.kind)[0]) or (True, False))
    return {
        "name": option.name,
        "label": control.label,
        "placeholder": control.placeholder,
        "choices": list(zip(values, control.choices, strict=True)),
        "step": _STEPS.get(option.kind),
        "flags": option.wording.flags.replace("/", ", "),
        "forSurfaces": option.wording.for_surfaces,
    }


SCRIPT = f"export default {json.dumps([_field(o, o.control) for o in OPTIONS if o.control])};"
