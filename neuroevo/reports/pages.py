"""Self-contained HTML pages, in which users' text is always escaped."""

from base64 import b64encode
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from neuroevo.reports.terminal import number


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("neuroevo.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    environment.filters["png"] = lambda image: f"data:image/png;base64,{b64encode(image).decode()}"
    return environment.get_template(template).render(values)
