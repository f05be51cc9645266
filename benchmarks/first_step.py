"""A script for a new process: load a model or a surrogate, step it, and print how long each stage took."""

import json
import sys
from time import perf_counter

import odeleap


def main(source: str, dt: float, cells: int) -> None:
    marks = [perf_counter()]
    if source.endswith(".leap"):
        stepper = odeleap.Surrogate.load(source)
    else:
        stepper = odeleap.Solver(odeleap.Model.load(source), rtol=1e-3)
    marks.append(perf_counter())
    states = stepper.model.initial_state(cells, dtype="float32")
    stepper.step(states[:1], dt, t=0)
    marks.append(perf_counter())
    stepper.step(states, dt, t=0)
    marks.append(perf_counter())
    print(json.dumps({stage: marks[k + 1] - marks[k] for k, stage in enumerate(("load", "first step", "batch"))}))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]))
