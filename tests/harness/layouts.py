"""Markers that select the layouts of a test. An unmarked test that uses the `layout` fixture runs in every layout."""

import pytest

from harness.command import LAYOUTS

ONE_LAYOUT = pytest.mark.layouts(LAYOUTS[0])
"""For behaviour that does not depend on the layout: the first of `LAYOUTS`, which is `split` by default."""

ALL_LAYOUTS = pytest.mark.layouts(*LAYOUTS)
"""Overrides a module's `pytestmark = ONE_LAYOUT` for one test."""


def matches_layout_marker(item: pytest.Item) -> bool:
    """False if `item` is parametrized with a layout that its closest `layouts` marker does not list."""
    marker = item.get_closest_marker("layouts")
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if marker is None or "layout" not in parameters:
        return True
    return parameters["layout"] in marker.args
