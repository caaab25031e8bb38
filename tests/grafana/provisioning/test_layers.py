"""Adding kpiloop to a dashboard that the NOC already has."""

import json

import pytest

from kpiloop.domain.errors import InvalidInput
from kpiloop.grafana.provisioning import PANEL
from kpiloop.grafana.provisioning.layers import has_filters, with_kpiloop, without_kpiloop
from tests.grafana.provisioning.noc import CELLS, MONITOR, NOC, RELEASED, built, chart
from tests.grafana.provisioning.stack import kpiloop

OWN_LAYERS = [
    {"name": "kpiloop: my own", "target": {"tags": ["kpiloop", "monitor:cells", "severity:high"]}},
    {"name": "kpiloop: confirmed", "target": {"tags": ["kpiloop", "status:confirmed"]}},
    {"name": "kpiloop: added", "target": {"tags": None}},
]
THEIRS = NOC | {"annotations": {"list": OWN_LAYERS}}
ROW = {"id": 30, "type": "row", "gridPos": {"y": 40, "h": 1}, "panels": []}


def kind(name, /, **spec):
    return {"kind": name, "spec": spec}


ITEM = {"element": {"kind": "ElementReference", "name": "a"}}
GRID = kind("GridLayout", items=[kind("GridLayoutItem", y=0, height=8, **ITEM)])
LAYOUTS = [
    GRID,
    kind("AutoGridLayout", items=[kind("AutoGridLayoutItem", **ITEM)]),
    kind("RowsLayout", rows=[kind("RowsLayoutRow", title="Anomaly review", layout=GRID)]),
    kind("TabsLayout", tabs=[kind("TabsLayoutTab", layout=GRID, repeat={"value": "c"})]),
]


def v2(layout):
    data = kind("QueryGroup", queries=[kind("PanelQuery", query=kind("DataQuery", **built("drops", "$c")))])
    panel = kind("Panel", id=1, data=data, vizConfig=kind("VizConfig") | {"group": "timeseries"})
    return {"annotations": [], "elements": {"a": panel}, "layout": layout}


def targets(board):
    return {tuple(x["filter"]["ids"]): x["target"] for x in board["annotations"]["list"] if "filter" in x}


def test_only_layers_are_added_and_charts_of_the_same_series_share_one():
    board = NOC | {"panels": [*NOC["panels"], chart(10, "Again", built("drops", "$cell_a"))]}
    edited, notes = with_kpiloop(board, MONITOR, panel=False)
    assert edited | {"annotations": None} == board | {"annotations": None}
    assert list(targets(edited)) == [(1, 10), (2,), (3,), (4,), (5,), (6,), (9,)]
    assert [note.split('"')[1] for note in notes if "no regions" in note] == ["Network"]


@pytest.mark.parametrize("board", [THEIRS, THEIRS | {"panels": [*NOC["panels"], ROW]}, *map(v2, LAYOUTS)])
def test_adding_twice_is_adding_once_and_removing_gives_the_original(board):
    once = with_kpiloop(board, MONITOR, panel=True).model
    assert json.dumps(once).count(PANEL) == 1
    assert with_kpiloop(once, MONITOR, panel=True).model == with_kpiloop(once, MONITOR, False).model == once
    assert without_kpiloop(once).model == board


def test_a_review_panel_that_was_placed_by_hand_stays():
    board = THEIRS | {"panels": [{"id": 1, "type": PANEL, "title": "Anomaly review", "options": {}}]}
    assert without_kpiloop(with_kpiloop(board, MONITOR, panel=True).model).model == board


def test_removing_one_monitor_leaves_the_others():
    first = with_kpiloop(THEIRS, MONITOR, panel=True).model
    both = with_kpiloop(first, MONITOR.model_copy(update={"name": "other"}), panel=True).model
    assert without_kpiloop(both, "other").model == first != both


@pytest.mark.parametrize(
    ("charts", "filters", "applies"),
    [("a", "a", True), ("a", "b", False), ("${ds}", "a", True), ("a", "$ds", True)],
)
def test_an_ad_hoc_filter_is_followed_if_its_data_source_may_be_the_charts(charts, filters, applies):
    board = {
        "templating": {"list": [{"name": "f", "type": "adhoc", "datasource": {"uid": filters}}]},
        "panels": [chart(1, "", built("drops", "$c"), datasource={"uid": charts})],
    }
    assert ("adhoc" in targets(with_kpiloop(board, MONITOR, False).model)[1,]) == applies


def test_a_repeated_row_or_tab_makes_its_charts_need_one_value():
    rows = {"panels": [ROW | {"repeat": "c", "panels": [chart(1, "", built("drops", "$c"))]}]}
    assert targets(with_kpiloop(rows, MONITOR, False).model)[1,]["single"] == ["${c}"]
    (layer,) = with_kpiloop(v2(LAYOUTS[3]), MONITOR, False).model["annotations"]
    assert layer["spec"]["query"]["spec"]["single"] == ["${c}"]


def test_grafana_13s_variables_of_a_tab_and_its_form_of_transformations_are_understood():
    tab = kind("TabsLayoutTab", layout=GRID, variables=[kind("QueryVariable", name="c")])
    edited, (note,) = with_kpiloop(v2(kind("TabsLayout", tabs=[tab])), MONITOR, False)
    assert (edited["annotations"], "$c belongs to its row or tab" in note) == ([], True)
    board = v2(GRID)
    step = kind("Transformation", options={}) | {"group": "filterFieldsByName"}
    board["elements"]["a"]["spec"]["data"]["spec"]["transformations"] = [step]
    assert "only while one value is chosen" in with_kpiloop(board, MONITOR, False).notes[0]


def test_a_library_panel_is_read_from_the_library_and_a_chart_needs_its_own_id():
    shared = chart(1, "Shared", built("drops", "$c"))
    board = {"panels": [{"id": 7, "libraryPanel": {"uid": "x", "name": "Shared"}}, shared, shared]}
    assert list(targets(with_kpiloop(board, MONITOR, False, {"x": shared}.get).model)) == [(7,)]
    assert all('"Shared" shows no regions' in note for note in with_kpiloop(board, MONITOR, False).notes)


def test_what_version_0_1_added_is_replaced():
    mended = with_kpiloop(RELEASED, MONITOR, panel=False).model
    assert (has_filters(RELEASED), has_filters(mended), has_filters(THEIRS)) == (True, False, False)
    assert targets(mended) == targets(with_kpiloop(NOC, MONITOR, panel=False).model)
    assert "kpiloop" not in json.dumps(without_kpiloop(RELEASED).model).replace("kpiloop-kpis", "")
    assert mended["panels"][0] == NOC["panels"][0]


def test_what_is_no_dashboard_is_refused():
    with pytest.raises(InvalidInput, match="not a Grafana dashboard"):
        with_kpiloop({"rows": []}, MONITOR, panel=False)


@pytest.mark.parametrize("document", [{"dashboard": THEIRS, "meta": {}}, kind("Dashboard", **v2(GRID))])
def test_a_file_is_previewed_then_saved_with_a_backup_for_the_monitor_that_it_queries(tmp_path, document):
    monitors = [CELLS | {"name": "core", "measurement": "epc"}, CELLS]
    config = {"influxdb": {"url": "http://127.0.0.1:1", "database": "kpis"}, "monitors": monitors}
    (tmp_path / "kpiloop.yaml").write_text(json.dumps(config))
    (file := tmp_path / "noc.json").write_text(original := json.dumps(document))
    provision = "provision", "--config", tmp_path / "kpiloop.yaml", "--dashboard", file

    assert "shows the regions of cell = $c" in kpiloop(*provision)
    assert file.read_text() == original
    kpiloop(*provision, "--apply", "--panel")
    assert ('"monitor": "cells"' in file.read_text(), "core" in file.read_text()) == (True, False)
    kpiloop(*provision, "--apply", "--remove")
    assert json.loads(file.read_text()) == document
    assert (tmp_path / "noc.json.before-kpiloop").read_text() == original
