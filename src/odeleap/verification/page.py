"""The report as one HTML page that needs no other file and runs no script."""

import jinja2

from odeleap.verification import charts, summary
from odeleap.verification.findings import Findings


def render(found: Findings) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("odeleap.verification"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = summary.percent
    return environment.get_template("page.html.jinja").render(found=found, summary=summary, charts=charts.draw(found))
