"""A colony of light-driven cyanobacteria grows under a spiral of blue light, and prints it in its reporter protein.

python examples/colony.py [--surrogate cyanobacteria.leap] [--cells 6000] [-o colony.png]
"""

import argparse

import numpy as np
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from scipy.spatial import KDTree

import odeleap

DT = 6.25
DIVISION_CHANCE, DEATH_CHANCE = 0.1, 0.005  # in each step
PITCH = 22  # of the spiral, in cell widths


def blue_light(places):
    x, y = places.T
    return 0.55 + 0.45 * np.tanh(3 * np.sin(2 * np.pi * np.hypot(x, y) / PITCH - np.arctan2(y, x)))


def green_light(places):
    """Green light represses the reporter, and is brighter to the right."""
    return 0.55 + 0.45 * np.tanh(places[:, 0] / 20)


def make_room(places):
    """Pack the cells, discs of width 1, into a circle; then push apart those that overlap."""
    distance = np.linalg.norm(places, axis=1)
    places = places * (0.52 * np.sqrt(1 + distance.argsort().argsort()) / distance)[:, None]
    for _ in range(25):
        one, other = KDTree(places).query_pairs(1, output_type="ndarray").T
        gap = places[one] - places[other]
        push = 0.5 * gap * (1 / np.linalg.norm(gap, axis=1, keepdims=True) - 1)
        np.add.at(places, one, push)
        np.subtract.at(places, other, push)
    return places


def grow(stepper, cells, random):
    """Yield the time, the places and the reporter after each step, until there are `cells` cells."""
    colony = odeleap.Population(stepper)
    founders = colony.add(8)
    place_of = dict(zip(founders, random.normal(size=(8, 2)), strict=True))  # the host's own data, by id
    while len(colony) < cells:
        mothers = colony.ids[random.random(len(colony)) < DIVISION_CHANCE]
        for mother, daughter in zip(mothers, colony.divide(mothers), strict=True):
            place_of[daughter] = place_of[mother] + random.normal(scale=0.3, size=2)
        colony.remove(colony.ids[random.random(len(colony)) < DEATH_CHANCE])

        places = make_room(np.array([place_of[cell] for cell in colony]))
        place_of = dict(zip(colony, places, strict=True))

        colony.set({"V_m": blue_light(places), "V_B": green_light(places)})
        colony.step(DT)
        yield colony.t, places, colony.get("Z_p")


def draw(history, path):
    final = history[-1][1]
    reach, brightest = np.abs(final).max() + 1, history[-1][2].max()
    figure = Figure(figsize=(10, 2.55), dpi=100, layout="constrained")
    lamp, *panels = figure.subplots(1, 4, subplot_kw={"xticks": [], "yticks": [], "aspect": 1})

    grid = np.stack(np.meshgrid(*[np.linspace(-reach, reach, 200)] * 2), axis=-1).reshape(-1, 2)
    colours = np.stack([0 * grid[:, 0], 0.6 * green_light(grid), blue_light(grid)], axis=-1)
    lamp.imshow(colours.reshape(200, 200, 3), origin="lower")
    lamp.set_title("blue and green light", fontsize="medium")

    for axes, share in zip(panels, (0.1, 0.35, 1), strict=True):
        time, places, reporter = next(moment for moment in history if len(moment[1]) >= share * len(final))
        discs = EllipseCollection(1, 1, 0, units="xy", offsets=places, offset_transform=axes.transData, array=reporter)
        discs.set(cmap="viridis", clim=(0, brightest))
        axes.add_collection(discs)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), facecolor="black")
        axes.set_title(f"t = {time:g}, {len(places):,} cells", fontsize="medium")
    figure.colorbar(discs, ax=panels, label="reporter Z_p", shrink=0.85, pad=0.02)
    figure.savefig(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--surrogate", help=f"a .leap file with dt {DT} and the inputs V_m and V_B, from 0.1 to 1")
    parser.add_argument("--cells", type=int, default=6000, help="the size at which to stop")
    parser.add_argument("-o", "--output", default="colony.png")
    options = parser.parse_args()
    if options.cells < 10:
        parser.error("--cells must be at least 10")
    if options.surrogate:
        stepper = odeleap.Surrogate.load(options.surrogate)
    else:
        stepper = odeleap.Solver(odeleap.Model.load("cyanobacteria"))
    draw(list(grow(stepper, options.cells, np.random.default_rng(0))), options.output)
    print(f"Drew {options.output}.")
