"""Turn the report into one HTML page, and a section into a self-contained image."""

import re
from base64 import b64encode
from collections import Counter
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from sellerflow.core.summary import ErrorText
from sellerflow.health.groups import group_problems
from sellerflow.health.verdict import ALERTS, State
from sellerflow.pictures.drawing import WIDTH, Picture, Section, swatch
from sellerflow.report.contents import Report, format_moment
from sellerflow.sources import CONNECTORS, load_connectors

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.tests["error_text"] = lambda cell: isinstance(cell, ErrorText)
_COLUMNS, _GAP = 2, 12
_CODE = re.compile(
    rf"`((?:sellerflow |feeds |feed_mode |reporting_currency|(?:accounts|alerts|{'|'.join(CONNECTORS)})\.)[^`]*)`"
)
"""Matches a command or a setting in backticks. Other backticks may come from a SKU or from Amazon, so they stay."""


def render_page(report: Report, *, simulated: bool = False) -> str:
    verdicts = report.health.verdicts
    titles = {each.name: each.title for each in load_connectors()} | {
        "feeds": "Feeds",
        ALERTS: "Alert channels",
    }
    states = Counter((each.kind, each.state) for each in verdicts)
    tallies = [
        (title, states[kind, State.STALE], total, "failing" if kind == ALERTS else "stale")
        for kind, title in titles.items()
        if (total := states[kind, State.STALE] + states[kind, State.HEALTHY])
    ]
    stale_kinds = dict.fromkeys(
        each.kind for each in report.health.with_state(State.STALE) if each.kind != ALERTS
    )
    return _TEMPLATES.get_template("page.html").render(
        business=report.business,
        stale_titles=[titles.get(kind, kind.capitalize()) for kind in stale_kinds],
        figures_are_stale=any(kind != "feeds" for kind in stale_kinds),
        health=report.health,
        sections=report.sections,
        groups=group_problems(verdicts),
        tallies=tallies,
        when=partial(format_moment, zone=report.zone),
        zone=report.zone.key,
        swatch=swatch,
        split_at_code=_CODE.split,
        simulated=simulated,
    )


def render_image(section: Section) -> str:
    """The section's pictures and legend as one SVG, in a `data:` URL."""
    columns = min(len(section.pictures), _COLUMNS)
    legend = Picture().legend(*section.legend) if section.legend else None
    top = legend.height + 4 if legend else _GAP
    cards = []
    for first in range(0, len(section.pictures), columns):
        row = section.pictures[first : first + columns]
        height = max(picture.height for picture in row)
        cards += [(picture, _GAP + (WIDTH + _GAP) * index, top, height) for index, picture in enumerate(row)]
        top += height + _GAP
    svg = _TEMPLATES.get_template("image.svg").render(
        legend=legend,
        cards=cards,
        card_width=WIDTH,
        width=_GAP + (WIDTH + _GAP) * columns,
        height=top,
    )
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
