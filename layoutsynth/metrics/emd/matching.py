"""Linear assignment for costs that are expensive to compute but have cheap lower bounds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

BELLMAN_FORD_ITERATION_COUNT = 12


class Assignment(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    costs: np.ndarray


def solve_assignment_lazily(
    lower_bounds: np.ndarray,
    compute_costs: Callable[[np.ndarray, np.ndarray], np.ndarray],
    lookahead: int = 0,
) -> Assignment:
    """Return a minimum-cost assignment, and evaluate `compute_costs(rows, columns)` on few pairs.

    Each iteration solves the assignment on the bounds, and replaces the bounds of the assigned pairs with
    their costs. Once all assigned pairs have exact costs the assignment is optimal, because any other one
    costs at least the sum of its bounds. Each iteration also evaluates `lookahead` alternatives per
    assigned pair, which takes more evaluations but fewer iterations.
    """
    costs = lower_bounds.astype(np.float64)
    is_exact = np.zeros(costs.shape, bool)
    while True:
        rows, columns = linear_sum_assignment(costs)
        if is_exact[rows, columns].all():
            return Assignment(rows, columns, costs[rows, columns])
        is_candidate = np.zeros_like(is_exact)
        is_candidate[rows, columns] = True
        if lookahead:
            reduced_costs = np.where(is_exact, np.inf, _estimate_reduced_costs(costs, rows, columns))
            rank = min(lookahead * len(rows), reduced_costs.size - 1)
            is_candidate |= reduced_costs <= np.partition(reduced_costs, rank, axis=None)[rank]
        pairs = np.nonzero(is_candidate & ~is_exact)
        costs[pairs] = compute_costs(*pairs)
        is_exact[pairs] = True


def _estimate_reduced_costs(costs: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Estimate how much forcing each pair into the assignment would increase its total cost."""
    if costs.shape[0] > costs.shape[1]:
        order = np.argsort(columns)
        return _estimate_reduced_costs(costs.T, columns[order], rows[order]).T
    reassignment_costs = (costs - costs[rows, columns, None]).astype(np.float32)
    potentials = np.zeros(costs.shape[1], np.float32)
    for _ in range(BELLMAN_FORD_ITERATION_COUNT):
        potentials = (reassignment_costs + potentials[columns, None]).min(axis=0)
    return reassignment_costs + potentials[columns, None] - potentials
