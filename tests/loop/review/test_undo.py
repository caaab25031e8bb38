"""Whatever is undone or cancelled leaves no trace."""

import shutil
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from kpiloop.loop.review.progress import progress
from kpiloop.loop.review.verdicts import undo
from tests.network import Network


def test_undoing_new_normal_brings_the_outage_back(network):
    net = network().run()
    net.scale(0, 0, range(100))
    (outage,) = net.run(3).firing()
    verdict = net.give("dismissed", outage, reason="new_normal")
    assert not net.run(12, each=4).firing()
    undo(net.loop, verdict.id, "noc")
    assert [(one.id, one.end) for one in net.run(1).firing()] == [(outage.id, net.at(net.hour - 1))]


@pytest.mark.parametrize(("kind", "other"), [("confirmed", "dismissed"), ("dismissed", "confirmed")])
def test_undoing_a_verdict_on_a_part_gives_back_the_whole_with_its_verdict(network, kind, other):
    net = network().run()
    net.scale(0, slice(0, 2), range(9), "traffic")
    (whole,) = net.run(2).alerts()
    net.give(kind, whole)
    part = net.give(other, whole, members=[whole.members[0].id])
    undo(net.run(1).loop, part.id, "noc")
    (again,) = net.run(1).alerts()
    assert (again.id, again.status) == (whole.id, kind)
    assert [member.firing for member in again.members] == [kind == "confirmed"] * 2


def test_cancelling_works_brings_back_the_alert_under_its_id(network):
    net = network().run()
    net.scale(0, 0, range(30))
    (outage,) = net.run(3).firing()
    works = net.plan(range(-4, 20), site="s0")
    assert not net.run(8, each=4).alerts()
    net.cancel(works)
    assert [(one.id, one.start) for one in net.run(1).firing()] == [(outage.id, outage.start)]


def shape(incident):
    members = sorted((*x.series, x.cause, x.start, x.end, x.open) for x in incident.present if x.alerted)
    return incident.start, incident.end, incident.status, incident.firing, str(incident.ending), members


def baselines(net):
    (stream,) = net.scorer.streams.values()
    return [stream.state_of(entity) for entity in net.entities]


def examples(net):
    net.updater.gather()
    return sorted((one.kind, one.instance.traces.times.tolist()) for one in net.examples())


class Shift(RuleBasedStateMachine):
    """Two networks with the same faults. Only one is given the entries that are taken back."""

    def __init__(self):
        super().__init__()
        self.folder, self.mistakes = Path(mkdtemp()), []
        settings = {"cells": 4, "kpis": ("traffic", "users"), "days": 20, "hour": 8 * 24 + 10}
        self.both = self.tried, self.clean = [Network(self.folder / name, **settings) for name in "ab"]
        for net in self.both:
            net.run().scale(0, slice(0, 2), range(12), "traffic")
            net.run(2, each=2)

    def enter(self, mistaken, write, take_back):
        """One that stands is made only while the two networks look the same to an expert."""
        if mistaken:
            number = write(self.tried)
            self.mistakes.append(lambda: take_back(number))
        elif not self.mistakes:
            for net in self.both:
                write(net)

    def judge(self, mistaken, give):
        self.enter(mistaken, lambda net: give(net).id, lambda number: undo(self.tried.loop, number, "noc"))

    @rule(cell=st.integers(0, 3), length=st.sampled_from([0, 2, 30]), hours=st.sampled_from([1, 3, 9]))
    def go_on(self, cell, length, hours):
        for net in self.both:
            net.scale(0, cell, range(length))
            net.run(hours, each=hours)

    @precondition(lambda self: self.tried.alerts())
    @rule(
        mistaken=st.booleans(),
        which=st.integers(0, 5),
        part=st.booleans(),
        opinion=st.sampled_from(["confirmed", "dismissed", "new_normal", "modified"]),
    )
    def verdict(self, mistaken, which, part, opinion):
        def give(net):
            alerts = sorted(net.alerts(), key=shape)
            incident = alerts[which % len(alerts)]
            first = min((x for x in incident.present if x.alerted), key=lambda x: (x.series, x.start))
            fields = {"members": [first.id] * part}
            if opinion == "new_normal":
                return net.give("dismissed", incident, reason=opinion, **fields)
            if opinion == "modified":
                fields["window"] = {"start": first.start, "end": first.start}
            return net.give(opinion, incident, **fields)

        self.judge(mistaken, give)

    @rule(mistaken=st.booleans(), cell=st.integers(0, 3), ago=st.integers(2, 30))
    def addition(self, mistaken, cell, ago):
        self.judge(mistaken, lambda net: net.add(f"c{cell}", "users", (-ago, 1 - ago)))

    @rule(mistaken=st.booleans(), site=st.sampled_from(["s0", "s1"]), start=st.integers(-12, 2))
    def works(self, mistaken, site, start):
        self.enter(mistaken, lambda net: net.plan(range(start, start + 14), site=site), self.tried.cancel)

    @precondition(lambda self: self.mistakes)
    @rule(which=st.integers(0, 5))
    def take_back(self, which):
        self.mistakes.pop(which % len(self.mistakes))()
        if not self.mistakes:
            self.compare()

    @rule(restore=st.booleans())
    def learn(self, restore):
        for net in self.both:
            net.updater.gather()
            net.updater.update()
            if restore and len(versions := progress(net.loop, "cells").versions) > 1:
                net.updater.rollback(versions[-1].number, "admin")

    @rule()
    def restart(self):
        self.tried.restart()
        self.tried.cycle()

    def compare(self):
        for net in self.both:
            net.cycle()
        assert sorted(map(shape, self.tried.alerts())) == sorted(map(shape, self.clean.alerts()))
        assert examples(self.tried) == examples(self.clean)
        for tried, clean in zip(baselines(self.tried), baselines(self.clean), strict=True):
            for name in clean:
                np.testing.assert_allclose(tried[name], clean[name], rtol=1e-3, err_msg=name)

    def teardown(self):
        try:
            while self.mistakes:
                self.take_back(0)
        finally:
            for net in self.both:
                net.store.close()
            shutil.rmtree(self.folder)


TestShift = Shift.TestCase
TestShift.settings = settings(
    derandomize=True,
    max_examples=8,
    stateful_step_count=16,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
