"""The report: its numbers against closed forms, its verdicts, and its three forms."""

import base64
import json
import math
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from trained import DT, STEPS, train_unhurried

import odeleap
from odeleap import InputError, Model, Surrogate
from odeleap.verification.files import paths_beside, write_json, write_page
from odeleap.verification.report import Report

SCRIPT, DOLLARS, RATE = "<script>f()</script>", "_$\\oops{$ 细", '$k" onload="f()$'


@pytest.fixture(scope="module")
def awkward():
    """Its names are markup and terminal codes, and it fails wherever its rate is negative: in a fifth of its range."""
    start = {SCRIPT: 1, DOLLARS: 0}
    model = Model.from_function(
        lambda t, y, k: [-np.sqrt(k) * y[0], np.sqrt(k) * y[0]], start, {RATE: 1}, name="a<b>\x1b[2J\n"
    )
    surrogate = train_unhurried(model, 0.25, 1, parameters={RATE: (-0.25, 1)}, initial={SCRIPT: (1, 1.001)}, budget=3)
    return odeleap.verify(surrogate, cells=2000)


@pytest.fixture(scope="module")
def report(enzyme_surrogate):
    """With chosen times, so that the verdict does not depend on this machine."""
    measured = odeleap.verify(enzyme_surrogate, cells=200)
    return replace(measured, seconds=1e-7, solver_seconds=6e-7, training=measured.training | {"seconds": 60})


def words(report):
    return " ".join(str(report).split())


def test_no_change_has_the_error_of_the_closed_form(awkward):
    k, t = np.linspace(0, 1, 2001)[1:], np.arange(1, 5)[:, None] / 4
    made = 1 - np.exp(-np.sqrt(k) * t)
    errors = made / np.maximum(made[-1], made[-1].mean())
    np.testing.assert_allclose(awkward.evidence["over_time"]["no_change"], np.quantile(errors, 0.99, axis=1), rtol=0.01)
    assert awkward.no_change == pytest.approx(1)
    assert awkward.error <= min(awkward.worst, 0.01)


def test_it_says_where_the_model_itself_fails(awkward):
    assert awkward.failed == pytest.approx(0.2, abs=0.03)
    assert awkward.failed_within == {RATE: pytest.approx([-0.25, 0], abs=0.01)}
    assert f"of the cells, all with {RATE} from -0.2" in words(awkward)
    assert awkward.leaped > 0.5  # it trained on the rest
    assert sum(awkward.why_solved.values()) == pytest.approx(1 - awkward.leaped)


def test_a_seed_repeats_and_the_callers_tally_is_left_alone(enzyme_file):
    surrogate = Surrogate.load(enzyme_file)
    surrogate.step([[1, 1, 0, 0]], DT / 3)
    before = surrogate.why_solved()
    first, again, other = (odeleap.verify(surrogate, 50, seed).error for seed in (1, 1, 2))
    assert first == again != other
    assert surrogate.why_solved() == before != {}


def test_a_surrogate_that_is_faster_is_recommended(report):
    assert words(report).startswith("Use the surrogate. It keeps its promise of 1%, and is 6.0 times as fast")
    assert "100 ns (the solver at matched error: 600 ns" in words(report)
    assert "60 s, paid back after 120,000,000 cell steps" in words(report)


@pytest.mark.parametrize("change", [{"solver_seconds": 5e-8}, {"solver_seconds": 1.05e-7}, {"leaped": 0}])
def test_a_solver_that_is_as_fast_is_recommended(report, change):
    assert words(replace(report, **change)).startswith("Use the solver.")
    assert "On cells within the trained ranges" in words(replace(report, **change))
    assert replace(report, **change).break_even is None


def test_a_few_cells_come_with_a_warning(report):
    assert "So few cells" in words(replace(report, cells=1))
    assert "So few cells" not in words(replace(report, cells=1000))


@pytest.mark.parametrize("change", [{"error": 0.011}, {"error": math.nan}, {"outside": {"another dt": math.inf}}])
def test_any_trial_can_break_the_promise(report, change):
    assert report.kept
    assert not replace(report, **change).kept
    assert words(replace(report, **change)).startswith("Do not use")


@pytest.mark.parametrize(("flag", "said"), [("interrupted", "Ctrl-C cut"), ("cut_short", "The budget cut")])
def test_training_that_was_cut_short_is_told(report, flag, said):
    assert said not in words(report)
    assert said in words(replace(report, training={flag: True}))


def test_it_says_why_the_solver_takes_many_steps(enzyme_surrogate):
    network = replace(enzyme_surrogate.network, latest=STEPS * DT / 2, threshold=math.inf)
    report = odeleap.verify(Surrogate(enzyme_surrogate.job, network, enzyme_surrogate.fallback), cells=50)
    assert "of the steps: 50% because t is past the time" in words(report)
    assert "up to t = 3; later steps go to the solver" in words(report)


def test_json_is_strict_and_keeps_infinities(report, tmp_path):
    broken = replace(report, worst=math.inf, latest=math.inf, outside={"another dt": math.inf})
    write_json(broken, tmp_path / "r.json")
    data = json.loads((tmp_path / "r.json").read_text(), parse_constant=pytest.fail)
    assert (data["verdict"], data["kept"], data["worst"]) == ("promise broken", False, "Infinity")
    again = Report.from_data(data)
    assert (again.latest, again.outside, str(again)) == (math.inf, broken.outside, str(broken))


class Page(HTMLParser):
    def __init__(self, report, folder):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        write_page(report, folder / "page.html")
        self.feed((folder / "page.html").read_text(encoding="utf-8"))
        sources = (value.removeprefix("data:image/svg+xml;base64,") for name, value in self.attributes if name == "src")
        self.charts = [ElementTree.fromstring(base64.b64decode(one, validate=True)) for one in sources]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_names_stay_text(awkward, tmp_path):
    rows = [row | {"label": "<iframe>&amp;"} for row in awkward.evidence["by_state"]]
    page = Page(replace(awkward, evidence=awkward.evidence | {"by_state": rows}), tmp_path)
    assert not page.tags & {"script", "b", "iframe", "link"}
    assert not {name for name, _ in page.attributes} & {"onload", "href"}
    assert all(name in page.text for name in (SCRIPT, DOLLARS, RATE, "a<b>", "<iframe>&amp;"))
    assert len(page.charts) == 6
    assert {SCRIPT, DOLLARS, RATE} <= {text for chart in page.charts for text in chart.itertext()}
    assert "a<b>?[2J?: " in str(awkward)


def test_a_page_is_drawn_from_numbers_that_are_not_finite(report, tmp_path):
    text = json.dumps(report.to_data())
    spoiled = re.sub(r'("(?:error|worst|ratio|loss)": \[?)[-\d.e]+', r'\1"Infinity"', text)
    page = Page(Report.from_data(json.loads(re.sub(r'("got": \[)[-\d.e]+', r'\1"NaN"', spoiled))), tmp_path)
    assert "Do not use this surrogate." in page.text
    assert len(page.charts) == 6


def test_reports_replace_only_reports(report, tmp_path):
    page, data = paths_beside(tmp_path / "m.v2.leap")
    assert (page.name, data.name) == ("m.v2.report.html", "m.v2.report.json")
    write_json(report, data)
    assert paths_beside(tmp_path / "m.v2.leap") == (page, data)
    page.write_text("<!DOCTYPE html><p>my notes")
    assert [path.name for path in paths_beside(tmp_path / "m.v2.leap")] == ["m.v2.report-2.html", "m.v2.report-2.json"]


def test_only_a_surrogate_can_be_verified(enzyme_surrogate):
    with pytest.raises(InputError, match="needs a Surrogate"):
        odeleap.verify(enzyme_surrogate.fallback)
    with pytest.raises(InputError, match="cells"):
        odeleap.verify(enzyme_surrogate, cells=0)
