"""What every offline page shares."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from varisource.scans import Scan
from varisource.units import percent, quantity


def render(template: str, **values: object) -> str:
    templates = Environment(
        loader=PackageLoader("varisource.report"), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.globals |= {"percent": percent, "quantity": quantity}
    return templates.get_template(template).render(plotly=get_plotlyjs(), **values)


def label_of(scan: Scan, row: int) -> str:
    return scan.part_id or f"row {row + 1}"
