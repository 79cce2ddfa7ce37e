"""The simplex method for: maximise Σy subject to Ay ≤ 1 and y ≥ 0, where A is positive.

`tableau[0]` is [m + 2, n + 2]: A, then the right-hand sides and the reduced costs, then the
labels of the variables, where those from n up are slacks. A nearly degenerate game forces tiny
pivots that cost a double half its digits. In `precise` mode each number therefore carries a
second double in `tableau[1]`, the error of the first (Dekker's double-length arithmetic).
"""

import math

from coplay.envs.compiling import Array, inline, jitable

Pair = tuple[float, float]


@inline
def simplex(tableau: Array, precise: bool) -> None:
    """Pivot to the optimum. The steepest column is quickest; if that has not finished in a
    generous number of pivots, Bland's rule, which cannot cycle, takes over."""
    main = tableau[0]
    m, n = main.shape[0] - 2, main.shape[1] - 2
    tiny = 1e-17 if precise else 1e-11
    for pivots in range(100 * (m + n)):
        bland = pivots > 4 * (m + n)
        column = _entering(main, m, n, tiny, bland)
        row = _leaving(main, m, n, column, tiny, bland) if column >= 0 else -1
        if row < 0:
            return
        if precise:
            _pivot_precisely(main, tableau[1], m, n, row, column)
        else:
            _pivot(main, m, n, row, column)
        main[row, n + 1], main[m + 1, column] = main[m + 1, column], main[row, n + 1]


@inline
def _entering(main: Array, m: int, n: int, tiny: float, bland: bool) -> int:
    chosen, best = -1, math.inf
    for j in range(n):
        rank = main[m + 1, j] if bland else main[m, j]
        if (main[m, j] < -tiny) & (rank < best):
            chosen, best = j, rank
    return chosen


@inline
def _leaving(main: Array, m: int, n: int, column: int, tiny: float, bland: bool) -> int:
    """Harris's test: of the rows whose ratio is nearly the least, that with the largest pivot."""
    bound = math.inf
    for i in range(m):
        ratio = (max(main[i, n], 0.0) + tiny) / main[i, column]
        bound = min(bound, ratio if main[i, column] > tiny else math.inf)
    chosen, best = -1, math.inf
    for i in range(m):
        pivot = main[i, column]
        rank = main[i, n + 1] if bland else -pivot
        if (pivot > tiny) & (main[i, n] <= bound * pivot * (1 + 1e-15)) & (rank < best):
            chosen, best = i, rank
    return chosen


@inline
def _pivot(main: Array, m: int, n: int, row: int, column: int) -> None:
    inverse = 1.0 / main[row, column]
    main[row, column] = 1.0
    for j in range(n + 1):
        main[row, j] *= inverse
    for i in range(m + 1):
        if i != row:
            factor, main[i, column] = main[i, column], 0.0
            for j in range(n + 1):
                main[i, j] -= factor * main[row, j]


@jitable
def _pivot_precisely(main: Array, error: Array, m: int, n: int, row: int, column: int) -> None:
    guess = 1.0 / main[row, column]
    miss = _multiply_add((1.0, 0.0), (-guess, 0.0), (main[row, column], error[row, column]))
    inverse = exact_sum(guess, guess * miss[0])
    main[row, column], error[row, column] = 1.0, 0.0
    for j in range(n + 1):
        scaled = _multiply_add((0.0, 0.0), inverse, (main[row, j], error[row, j]))
        main[row, j], error[row, j] = scaled
    for i in range(m + 1):
        if i != row:
            factor = -main[i, column], -error[i, column]
            main[i, column] = error[i, column] = 0.0
            for j in range(n + 1):
                pivot_row = main[row, j], error[row, j]
                main[i, j], error[i, j] = _multiply_add(
                    (main[i, j], error[i, j]), factor, pivot_row
                )


@jitable
def exact_sum(a: float, b: float) -> Pair:
    """a + b as a double, and what that rounded away."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@jitable
def _halves(a: float) -> Pair:
    """`a` as two numbers of 26 bits, whose products are exact."""
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


@jitable
def _multiply_add(a: Pair, b: Pair, c: Pair) -> Pair:
    """a + b·c"""
    product = b[0] * c[0]
    (b_high, b_low), (c_high, c_low) = _halves(b[0]), _halves(c[0])
    lost = ((b_high * c_high - product) + b_high * c_low + b_low * c_high) + b_low * c_low
    total, rest = exact_sum(a[0], product)
    return exact_sum(total, rest + a[1] + lost + b[0] * c[1] + b[1] * c[0])
