"""A dashboard's JSON in either of Grafana's schemas, with the few parts that kpiloop reads or changes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from kpiloop.domain.errors import InvalidInput
from kpiloop.grafana.provisioning import Json

DRAWING = ("timeseries", "graph", "state-timeline", "status-history", "candlestick", "heatmap")
Library = Callable[[str], Json | None]  # a library panel's model, by its UID


@dataclass(frozen=True)
class Chart:
    """A panel that draws annotations."""

    id: int | None
    title: str
    targets: list[Json]
    repeats: list[str]  # the variables by which it, its row or its tab is repeated
    adhoc: list[str]  # the ad hoc filter variables of its data source
    filtered: bool  # a transformation, or its row's or tab's ad hoc filter, may drop some of its series
    local: Sequence[str] = ()  # the variables that its row or tab defines, since Grafana 13


def parsed(model: Json) -> "Board":
    """A copy, to be changed in place."""
    if isinstance(model.get("elements"), dict) and isinstance(model.get("layout"), dict):
        return V2(deepcopy(model))
    if isinstance(model.get("panels"), list):
        return Classic(deepcopy(model))
    raise InvalidInput("this is not a Grafana dashboard, or a very old one; export it from Grafana again")


def spec(part: Json) -> Json:
    """The v2 schema wraps each part in a kind and a spec."""
    return part["spec"] if "kind" in part and "spec" in part else part


class Board(ABC):
    """Layers and panels are given in the classic schema."""

    def __init__(self, model: Json) -> None:
        self.model = model

    @abstractmethod
    def panels(self) -> list[Json]:
        """Views that share their `options` and `transformations` with the model, and list `repeats`."""

    @abstractmethod
    def layers(self) -> list[tuple[Json, Json]]:
        """Each as it is stored, and in the classic schema."""

    @abstractmethod
    def section(self, name: str) -> list[Json]:
        """The model's own list of `annotations` or `variables`."""

    @abstractmethod
    def add_layer(self, layer: Json) -> None: ...

    @abstractmethod
    def add_panel(self, panel: Json) -> None:
        """At the end, in a row or tab of its own title if the dashboard has those."""

    @abstractmethod
    def remove_panel(self, panel: Json, title: str) -> None:
        """With its row or tab, if that has this title and nothing else in it."""

    def next_id(self) -> int:
        return max((x for one in self.panels() if isinstance(x := one.get("id"), int)), default=0) + 1

    def charts(self, library: Library) -> Iterator[Chart]:
        adhoc = list(filter(_is_adhoc, self.section("variables")))
        ids = [one.get("id") for one in self.panels()]
        for panel in self.panels():
            own = panel
            if shared := panel.get("libraryPanel"):
                own = library(shared.get("uid", "")) or {"type": DRAWING[0], "title": shared.get("name")}
            if own.get("type") not in DRAWING:
                continue
            targets = own.get("targets") or []
            sources = {_uid(one) for one in (own, *targets)} - {None}
            steps = [one for one in own.get("transformations") or () if not spec(one).get("disabled")]
            local = panel.get("variables") or []
            yield Chart(
                panel["id"] if panel.get("id") and ids.count(panel["id"]) == 1 else None,
                str(panel.get("title") or own.get("title") or f"panel {panel.get('id', '')}"),
                targets,
                [name for name in (*panel["repeats"], own.get("repeat")) if name],
                [spec(x)["name"] for x in adhoc if _may_be_among(_uid(x) or _uid(spec(x)), sources)],
                any(str(x.get("group") or spec(x).get("id")).startswith("filter") for x in steps)
                or any(map(_is_adhoc, local)),
                [spec(one)["name"] for one in local],
            )


class Classic(Board):
    def panels(self) -> list[Json]:
        found, repeat = [], None
        for outer in self.model["panels"]:
            repeat = outer.get("repeat") if outer.get("type") == "row" else repeat
            found += [
                one | {"repeats": [repeat, one.get("repeat")]}
                for one in (outer, *(outer.get("panels") or ()))
            ]
        return found

    def layers(self) -> list[tuple[Json, Json]]:
        return [(one, one) for one in self.section("annotations")]

    def section(self, name: str) -> list[Json]:
        return (self.model.get("templating" if name == "variables" else name) or {}).get("list") or []

    def add_layer(self, layer: Json) -> None:
        self.model["annotations"] = (self.model.get("annotations") or {}) | {
            "list": [*self.section("annotations"), layer]
        }

    def add_panel(self, panel: Json) -> None:
        places = [one.get("gridPos") or {} for one in self.panels()]
        top = max((place.get("y", 0) + place.get("h", 0) for place in places), default=0)
        if any(one.get("type") == "row" for one in self.model["panels"]):  # or it would fall into the last
            row = {"id": panel["id"] + 1, "type": "row", "title": panel["title"], "panels": []}
            self.model["panels"].append(row | {"gridPos": {"x": 0, "y": top, "w": 24, "h": 1}})
            top += 1
        self.model["panels"].append(panel | {"gridPos": panel["gridPos"] | {"y": top}})

    def remove_panel(self, panel: Json, title: str) -> None:
        panels = self.model["panels"]
        at = next(
            i
            for i, x in enumerate(panels)
            if any(y.get("id") == panel["id"] for y in (x, *(x.get("panels") or ())))
        )
        if panels[at].get("type") == "row":  # a collapsed one holds its panels
            panels[at]["panels"] = [one for one in panels[at]["panels"] if one.get("id") != panel["id"]]
        else:
            del panels[at]
            at -= 1
        row, *after = panels[at : at + 2] if at >= 0 else [{}]
        emptied = not row.get("panels") and all(one.get("type") == "row" for one in after)
        if (row.get("type"), row.get("title")) == ("row", title) and emptied:
            del panels[at]


class V2(Board):
    def panels(self) -> list[Json]:
        around = dict(_placed(self.model["layout"], []))
        found = []
        for name, element in self.model["elements"].items():
            own = element["spec"]
            data, viz = spec(own.get("data", {})), own.get("vizConfig", {})
            found.append(
                {key: own.get(key) for key in ("id", "title", "libraryPanel")}
                | {
                    "name": name,
                    "type": viz.get("group"),
                    "options": spec(viz).get("options"),
                    "targets": [_target(one["spec"]) for one in data.get("queries") or ()],
                    "transformations": data.get("transformations"),
                    "repeats": [(x.get("repeat") or {}).get("value") for x in around.get(name, ())],
                    "variables": [one for x in around.get(name, ()) for one in x.get("variables") or ()],
                }
            )
        return found

    def layers(self) -> list[tuple[Json, Json]]:
        def classic(own: Json) -> Json:
            return own | {"target": spec(own.get("query") or {}), "datasource": _target(own)["datasource"]}

        return [(one, classic(one["spec"])) for one in self.section("annotations")]

    def section(self, name: str) -> list[Json]:
        return self.model.get(name) or []

    def add_layer(self, layer: Json) -> None:
        source = layer["datasource"]
        own = {key: one for key, one in layer.items() if key not in ("datasource", "target")}
        own["query"] = _kind("DataQuery", layer["target"], source["type"], "v0")
        own["query"]["datasource"] = {"name": source["uid"]}
        self.model["annotations"] = [*self.section("annotations"), _kind("AnnotationQuery", own)]

    def add_panel(self, panel: Json) -> None:
        name, layout = f"panel-{panel['id']}", self.model["layout"]
        look = {"options": panel["options"], "fieldConfig": {"defaults": {}, "overrides": []}}
        data = _kind("QueryGroup", {"queries": [], "transformations": [], "queryOptions": {}})
        own = {"id": panel["id"], "title": panel["title"], "description": "", "links": [], "data": data}
        self.model["elements"][name] = _kind(
            "Panel", own | {"vizConfig": _kind("VizConfig", look, panel["type"], "")}
        )
        element = {"element": {"kind": "ElementReference", "name": name}}
        beside = _children(layout)
        top = max((one["spec"].get("y", 0) + one["spec"].get("height", 0) for one in beside), default=0)
        item = _kind(
            "GridLayoutItem", {"x": 0, "y": top, "width": 24, "height": panel["gridPos"]["h"]} | element
        )
        if layout["kind"] in ("RowsLayout", "TabsLayout"):
            inner = {"title": panel["title"], "layout": _kind("GridLayout", {"items": [item]})}
            item = _kind("RowsLayoutRow" if layout["kind"] == "RowsLayout" else "TabsLayoutTab", inner)
        elif layout["kind"] == "AutoGridLayout":
            item = _kind("AutoGridLayoutItem", element)
        beside.append(item)

    def remove_panel(self, panel: Json, title: str) -> None:
        def remove(layout: Json) -> bool:
            """Whether that left the layout empty."""
            children = _children(layout)
            for child in children:
                own = child["spec"]
                emptied = "layout" in own and remove(own["layout"]) and own.get("title") == title
                if emptied or own.get("element", {}).get("name") == panel["name"]:
                    children.remove(child)
                    return not children
            return False

        remove(self.model["layout"])
        del self.model["elements"][panel["name"]]


def _kind(kind: str, own: Json, group: str | None = None, version: str = "") -> Json:
    return {"kind": kind} | ({"group": group, "version": version} if group else {}) | {"spec": own}


def _children(layout: Json) -> list[Json]:
    key = {"RowsLayout": "rows", "TabsLayout": "tabs"}.get(layout["kind"], "items")
    children: list[Json] = layout["spec"].setdefault(key, [])
    return children


def _is_adhoc(variable: Json) -> bool:
    return "adhoc" in str(variable.get("type") or variable.get("kind")).lower()


def _may_be_among(source: Any, sources: set[Any]) -> bool:
    """The default data source, or one that a variable chooses, may be any."""
    return source in {*sources, None} or not sources or any("$" in str(x) for x in (source, *sources))


def _placed(layout: Json, around: list[Json]) -> Iterator[tuple[str, list[Json]]]:
    """Each element's name, with the tabs, rows and grid item that hold it."""
    for child in _children(layout):
        own = child["spec"]
        within = [*around, own]
        yield from _placed(own["layout"], within) if "layout" in own else [(own["element"]["name"], within)]


def _target(own: Json) -> Json:
    query = own.get("query") or {}
    source = {"type": query.get("group"), "uid": _uid(query)}
    return spec(query) | {"hide": own.get("hidden"), "datasource": source}


def _uid(part: Json) -> Any:
    source = part.get("datasource")
    return source.get("uid") or source.get("name") if isinstance(source, dict) else source
