"""Draws the figures of "Choosing a distance": `python docs/figures/draw.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fastdist

ORIGIN = np.zeros((1, 2))


def unit_balls(figure):
    angles = np.linspace(0, 2 * np.pi, 721)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    for axes, p in zip(figure.subplots(1, 5), [0.5, 1, 2, 4, np.inf], strict=True):
        axes.fill(*(directions / fastdist.cdist(directions, ORIGIN, p=p)).T, alpha=0.6)
        axes.set(title=f"p = {p}", aspect="equal", xticks=[-1, 0, 1], yticks=[-1, 0, 1])


def routes(figure):
    axes = figure.subplots()
    for name, stops in {
        "around the block": [(0, 0), (0, 3), (4, 3)],
        "zigzag": [(0, 0), (2, 0), (2, 1), (3, 1), (3, 2), (4, 2), (4, 3)],
        "straight": [(0, 0), (4, 3)],
    }.items():
        length = fastdist.paired(stops[:-1], stops[1:]).sum()
        axes.plot(*np.transpose(stops), linewidth=3, label=f"{name}: {length:g}")
    axes.set(aspect="equal", xticks=range(5), yticks=range(4))
    axes.grid()
    figure.legend(loc="outside right center", frameon=False)


def neighbours(figure):
    random = np.random.default_rng(1)
    customers = np.column_stack([random.uniform(20, 70, 150), random.normal(55_000, 14_000, 150)])
    customers[0] = 45, 55_000
    for axes, scale in zip(figure.subplots(1, 2, sharey=True), [None, "std"], strict=True):
        nearest = fastdist.knn(customers, k=10, scale=scale).indices[0]
        axes.scatter(*customers.T, s=12, color="lightgray")
        axes.scatter(*customers[nearest].T, s=24)
        axes.scatter(*customers[0], s=120, marker="*")
        axes.set(
            title=f"10 nearest, scale={scale!r}", xlabel="age", ylabel="" if scale else "income"
        )


for draw, size in (unit_balls, (9, 2.1)), (routes, (5.5, 2.6)), (neighbours, (9, 3.4)):
    figure = Figure(figsize=size, layout="constrained")
    draw(figure)
    figure.savefig(Path(__file__).with_name(f"{draw.__name__}.png"), dpi=100)
