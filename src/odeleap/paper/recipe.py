"""The paper's network, and its way of training it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from odeleap.forecaster.recurrence import Recurrence
from odeleap.paper.pairs import Comparison, Pairs, Split, compare, mean_error, pooled_errors
from odeleap.paper.published import BATCH, HIDDEN, LEARNING_RATE, STATES, TARGET_ERROR
from odeleap.stepping.arguments import Floats
from odeleap.training.loop import small_matrices

GRADIENT_NORM = 1.0  # the paper clips its gradients, and does not say where
# Each check tests as many batches as steps have passed since the last: one for each step, as in the paper.
STEPS_PER_CHECK = 500


class PaperNetwork(torch.nn.Module):
    """It is given one vector for each prediction, so its LSTM starts from a zero state every time."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.lstm = torch.nn.LSTM(STATES, HIDDEN, num_layers=1, dtype=torch.float32)
            self.linear = torch.nn.Linear(HIDDEN, STATES, dtype=torch.float32)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        [hidden], _ = self.lstm(states[None])  # a sequence of one step
        return self.linear(hidden)

    @torch.no_grad()
    def as_kernel(self) -> Callable[[Floats], Floats]:
        """The present weights on the traced LSTM kernel."""
        input_weights, recurrent_weights, *biases = self.lstm.parameters()
        gates = torch.column_stack([input_weights, recurrent_weights, torch.add(*biases)])
        recurrence = Recurrence(1, gates.numpy(), torch.column_stack([self.linear.weight, self.linear.bias]).numpy())
        return lambda states: recurrence(states[:, None])


@contextmanager
def without_onednn() -> Iterator[None]:
    """oneDNN's LSTM pays for a large batch. For a few rows, setting it up doubles the time of a call."""
    enabled, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = enabled


class Check(NamedTuple):
    step: int
    mean_error: float
    pooled_error: float
    best_batch: float  # the lowest pooled error of one batch of 30


@dataclass(frozen=True)
class Training:
    lookahead: int
    checks: list[Check]
    ending: str  # "reached 3%", "cap" or "Ctrl-C"
    errors: dict[str, Comparison]  # on the test pool

    @property
    def first_lucky_step(self) -> int | None:
        """When training would have stopped, had one batch of 30 been the whole test."""
        return next((check.step for check in self.checks if check.best_batch < TARGET_ERROR), None)


def train(
    pairs: Pairs, split: Split, cap: int | None, seed: int, progress: Callable[[Check], None] | None = None
) -> Training:
    """Train until the mean error is below 3%, or for `cap` batches. Ctrl-C ends it there."""
    random, network = np.random.default_rng(seed), PaperNetwork(seed)
    training, validation, test = pairs.split(split, random)
    watched = pairs[random.choice(validation, STEPS_PER_CHECK * BATCH)]
    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)

    def check(step: int) -> Check:
        predicted = network.as_kernel()(watched.inputs)
        pooled, by_batch = (pooled_errors(predicted, watched.targets, batch) for batch in (None, BATCH))
        return Check(step, mean_error(predicted, watched.targets), float(pooled[0]), float(by_batch.min()))

    def take_steps(count: int) -> None:
        drawn = (torch.from_numpy(one).float() for one in pairs[random.choice(training, (count, BATCH))])
        for inputs, targets in zip(*drawn, strict=True):
            optimiser.zero_grad()
            torch.autograd.backward(torch.nn.functional.mse_loss(network(inputs), targets, reduction="sum"))
            torch.nn.utils.clip_grad_norm_(network.parameters(), GRADIENT_NORM, foreach=True)
            optimiser.step()

    checks = [check(0)]
    try:
        with small_matrices(), without_onednn():
            while checks[-1].mean_error >= TARGET_ERROR and checks[-1].step != cap:
                count = STEPS_PER_CHECK if cap is None else min(STEPS_PER_CHECK, cap - checks[-1].step)
                take_steps(count)
                checks.append(check(checks[-1].step + count))
                if progress:
                    progress(checks[-1])
        ending = "reached 3%" if checks[-1].mean_error < TARGET_ERROR else "cap"
    except KeyboardInterrupt:
        ending = "Ctrl-C"
    return Training(pairs.lookahead, checks, ending, compare(network.as_kernel(), pairs, test))
