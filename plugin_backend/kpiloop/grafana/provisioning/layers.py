"""Adding kpiloop to any dashboard: annotation layers, and the review panel.

Charts that show the same series share a layer, which Grafana draws on those charts only. No chart is
changed, so nothing here can alter a chart's data.
"""

from typing import NamedTuple

import orjson

from kpiloop.domain.monitor import Monitor
from kpiloop.grafana.provisioning import PANEL, REGIONS, Json
from kpiloop.grafana.provisioning.schemas import Board, Chart, Library, parsed, spec
from kpiloop.grafana.provisioning.selection import Unknown, described, selection

LAYER, TITLE = "kpiloop: ", "Anomaly review"
ADDED = "addedByProvision"  # an option that tells our review panel from one that somebody placed
OLD_LAYERS = {  # those of kpiloop 0.1, with the tag that each asked for
    **{LAYER + x: f"status:{x}" for x in ("unreviewed", "confirmed", "modified", "added", "dismissed")},
    f"{LAYER}storms": "status:summary",
    f"{LAYER}dead feeds": "entity:(all)",
}


class Edit(NamedTuple):
    model: Json
    notes: list[str]  # what it does, for the admin to read


def with_kpiloop(model: Json, monitor: Monitor, panel: bool, library: Library = lambda _: None) -> Edit:
    """Other monitors' layers stay."""
    board = parsed(model)
    notes = _remove_filters(board)
    sharing: dict[bytes, list[Chart]] = {}
    for chart in board.charts(library):
        try:
            found = selection(chart, monitor)
            if chart.id is None:
                raise Unknown("it has no id of its own; save the dashboard in Grafana, and run this again")
        except Unknown as reason:
            notes.append(f'"{chart.title}" shows no regions, because {reason}')
        else:
            sharing.setdefault(orjson.dumps(found), []).append(chart)
            notes.append(f'"{chart.title}" shows the regions of {described(found)}')
    wanted = [_layer(orjson.loads(found), charts) for found, charts in sharing.items()]
    present = _our_layers(board, monitor.name)
    if sorted(_effect(layer) for _, layer in present) != sorted(map(_effect, wanted)):
        _remove(board.section("annotations"), [stored for stored, _ in present])
        for layer in wanted:
            board.add_layer(layer)
    if panel and not any(one.get("type") == PANEL for one in board.panels()):
        board.add_panel(review_panel(board.next_id(), {"monitor": monitor.name, ADDED: True}))
        notes.append("the review panel is added at the end")
    return Edit(board.model, notes)


def without_kpiloop(model: Json, monitor: str | None = None) -> Edit:
    """With a monitor's name, other monitors' layers and panel stay."""
    board = parsed(model)
    notes = _remove_filters(board)
    own = [stored for stored, _ in _our_layers(board, monitor)]
    if _remove(board.section("annotations"), own):
        notes.append("kpiloop's annotation layers are removed")
    for panel in board.panels():
        options = panel.get("options") or {}
        if panel.get("type") == PANEL and options.get(ADDED) and monitor in (None, options.get("monitor")):
            board.remove_panel(panel, TITLE)
            notes.append("the review panel that --panel added is removed")
        elif panel.get("type") == PANEL:
            notes.append(f'the review panel "{panel.get("title")}" stays; to remove it, edit the dashboard')
    return Edit(board.model, notes)


def review_panel(number: int, options: Json) -> Json:
    place = {"x": 0, "y": 0, "w": 24, "h": 18}
    return {"id": number, "type": PANEL, "title": TITLE, "gridPos": place, "options": options}


def layer_monitors(model: Json) -> set[str]:
    """The monitors that have layers on a dashboard."""
    return {layer["target"].get("monitor") for _, layer in _our_layers(parsed(model))}


def _our_layers(board: Board, monitor: str | None = None) -> list[tuple[Json, Json]]:
    return [
        (stored, layer)
        for stored, layer in board.layers()
        if isinstance(source := layer.get("datasource"), dict)
        and source.get("type") == REGIONS["type"]
        and layer.get("target")
        and monitor in (None, layer["target"].get("monitor"))
    ]


def has_filters(model: Json) -> bool:
    return bool(_remove_filters(parsed(model)))


def _layer(found: Json, charts: list[Chart]) -> Json:
    others = f" and {len(charts) - 1} more" if charts[1:] else ""
    return {
        "name": f"{LAYER}{charts[0].title}{others}",
        "datasource": REGIONS,
        "enable": True,
        "hide": False,
        "placement": "inControlsMenu",
        "iconColor": "orange",
        "filter": {"exclude": False, "ids": [chart.id for chart in charts]},
        "target": {"refId": "Anno"} | found,
    }


def _effect(layer: Json) -> bytes:
    """What decides its regions. Grafana's saves reorder a layer's keys, and add some."""
    shown, target = layer.get("filter") or {}, layer["target"]
    parts = [target.get(key) for key in ("series", "where", "single", "adhoc")]
    return orjson.dumps(
        [parts, bool(shown.get("exclude")), sorted(shown.get("ids", ()))], None, orjson.OPT_SORT_KEYS
    )


def _remove_filters(board: Board) -> list[str]:
    """kpiloop 0.1 gave every chart the same layers, and filtered them with transformations.

    Grafana's v2 schema applies those to the chart's data.
    """
    old, variables = [stored for stored, x in board.layers() if _is_old(x)], board.section("variables")
    removed = _remove(board.section("annotations"), old)
    removed += _remove(variables, [one for one in variables if _is_old_variable(spec(one))])
    for panel in board.panels():
        steps = panel.get("transformations") or []
        removed += _remove(steps, [one for one in steps if f"^(?!{LAYER}" in orjson.dumps(one).decode()])
    return ["the layers, transformations and hidden variables of kpiloop 0.1 are removed"] * bool(removed)


def _is_old(layer: Json) -> bool:
    """An admin's own layer may have such a name, or such tags."""
    mark = OLD_LAYERS.get(str(layer.get("name")))
    match mark and (layer.get("target") or {}).get("tags"):
        case ["kpiloop", str(monitor), third, *_]:
            return monitor.startswith("monitor:") and third == mark
    return False


def _is_old_variable(variable: Json) -> bool:
    name, regex = str(variable.get("name")), str(variable.get("regex"))
    return name.startswith("kpiloop_") and regex.startswith(r'/^([^"\\()')


def _remove(parts: list[Json], unwanted: list[Json]) -> int:
    parts[:] = [one for one in parts if one not in unwanted]
    return len(unwanted)
