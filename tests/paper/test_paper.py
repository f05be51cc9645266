from itertools import count

import numpy as np
import pytest
import torch

from odeleap.paper import recipe, timings
from odeleap.paper.circuit import Circuit
from odeleap.paper.pairs import Pairs, compare
from odeleap.paper.rivals import Rival, rivals
from odeleap.paper.study import Study


@pytest.mark.parametrize("circuit", [Circuit(), Circuit(as_printed=True, tau=1.0)])
def test_every_timed_solver_computes_the_papers_run(circuit):
    samples = circuit.samples(3)
    assert samples.shape == (3, 2001, 6)
    for rival in rivals(circuit):
        result = np.asarray(rival.advance(1.25)).reshape(rival.cells, 6)
        if not rival.name.startswith("LSTM"):
            tolerance = 1e-2 if "Adaptive" in rival.name else 1e-5 if "float32" in rival.name else 1e-12
            np.testing.assert_allclose(result[:3], samples[: rival.cells, 5], atol=tolerance, err_msg=rival.name)
    np.testing.assert_allclose(circuit.summaries(5)["final"][:3], samples[:, -1], rtol=1e-9)


def test_the_network_is_the_papers_and_the_kernel_runs_it():
    network, states = recipe.PaperNetwork(seed=0), torch.rand(30, 6, generator=torch.Generator().manual_seed(0))
    assert sum(one.numel() for one in network.parameters()) == 4 * 50 * (6 + 50 + 2) + 6 * (50 + 1)
    np.testing.assert_allclose(network.as_kernel()(states.numpy()), network(states).detach(), atol=1e-4)


def test_pairs_stay_within_a_run_and_split_both_ways():
    pairs, random = Pairs(np.arange(4 * 30.0).reshape(4, 30, 1), lookahead=5), np.random.default_rng(0)
    pools = pairs.split("80/10/10", random)
    assert [len(pool) for pool in pools] == [80, 10, 10]
    assert sorted(np.concatenate(pools)) == list(range(100))
    assert [len(pool) for pool in pairs.split("replacement", random)] == [100] * 3
    inputs, targets = pairs[np.arange(100)]
    assert (targets - inputs == 5).all()
    assert (targets // 30 == inputs // 30).all()


def test_a_settled_run_flatters_no_change():
    run = np.full((1, 1001, 6), 2.0)
    run[0, 0] = 1
    errors = compare(np.zeros_like, Pairs(run, 1), np.arange(1000))
    assert errors["from t = 0"] == pytest.approx((1, 0.5))
    assert errors["first 25 minutes"].no_change == pytest.approx(0.5 / 101)
    assert errors["whole runs"].no_change == pytest.approx(0.5 / 1000)
    assert errors["whole runs, pooled"].no_change == pytest.approx(0.5 / 1000**0.5)


def test_training_stops_at_three_percent_or_the_cap_or_ctrl_c():
    pairs = Pairs(np.full((2, 10, 6), 0.1), 1)
    reached = recipe.train(pairs, "replacement", cap=None, seed=0)
    assert reached.ending == "reached 3%"
    assert reached.checks[-1].mean_error < 0.03 < reached.checks[-2].mean_error
    capped = recipe.train(pairs, "replacement", cap=3, seed=0)
    assert (capped.ending, capped.checks[-1].step, capped.first_lucky_step) == ("cap", 3, None)

    def interrupt(check):
        raise KeyboardInterrupt

    assert recipe.train(pairs, "replacement", cap=3, seed=0, progress=interrupt).ending == "Ctrl-C"


def test_a_timing_is_for_one_cell_of_one_call(monkeypatch):
    advanced = []
    monkeypatch.setattr(timings, "thread_time", lambda: sum(advanced))  # a call takes as long as it advances
    [timing] = timings.time_rivals([Rival("stub", 4, advanced.append)], lookahead=2, seconds=10)
    assert (timing.mean, timing.spread) == (0.5 / 4, 0)
    assert len(advanced) > 10 * 20


def test_the_tables_and_figure_2_are_written(tmp_path, monkeypatch):
    monkeypatch.setattr(timings, "thread_time", count().__next__)
    study = Study(Circuit(), tmp_path, lookaheads=(1,), runs=40, training_runs=40)
    assert "| Euler, the paper | 1 | 16.25 |" in study.time()
    assert (tmp_path / "figure2.png").read_bytes().startswith(b"\x89PNG")
    assert len((tmp_path / "table1.csv").read_text().splitlines()) == 1 + 10
    findings = study.make_runs()
    assert "| corrected | 0.0% | 0.0% |" in findings
    assert "| as printed | 0.0%" not in findings
