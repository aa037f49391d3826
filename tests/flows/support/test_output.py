"""Summaries as Markdown artifacts."""

from flows.support.output import markdown
from sellerflow.core.summary import Grid, Summary


def test_outside_text_stays_text_in_an_artifact():
    page = markdown(Summary("eu", (Grid("", ("SKU",), (("![x](y) | <b>\n# z",),)),)))
    assert page.splitlines()[-1] == r"| \!\[x\](y) \| \<b\> \# z |"
