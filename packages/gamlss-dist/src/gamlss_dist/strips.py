"""Run a long block of rows through a program in one compiled call.

The instructions are those of `gamlss_dist.rows`. Each acts here on a strip of rows,
short enough to stay in the cache. Unlike numpy's many small calls, the one call lets
other threads run.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gamlss_dist.formula.graph import part
from gamlss_dist.formula.program import BLOCK_ROWS, Array, Program, take
from gamlss_dist.rows import COPY, JUMP_IF, JUMP_UNLESS, OPERATIONS, assemble
from gamlss_dist.special import kernels, loops
from pliant_core.kernels import aligned_empty, kernel

_STRIP = 256
# A register's stride. The spare room keeps registers off each other's cache lines.
_STRIDE = _STRIP + 8
# Less goes through numpy, so that a small job never waits for this to compile.
_LEAST_ROWS, _LEAST_WORK = 4096, 300_000
_LAST_VECTOR_OPERATION = OPERATIONS.index("half_order_bessel")


class _Plan(NamedTuple):
    """A program split into what is the same in all rows, and the rest."""

    shared: Program
    code: Array
    constants: Array
    outputs: Array
    n_registers: int


def evaluate(program: Program, n_rows: int, columns: Sequence[Any]) -> Array:
    """Give a program's outputs, shape (n_outputs, n_rows), for vectors and scalars."""
    if n_rows > 8 * BLOCK_ROWS:
        out = np.empty((len(program.outputs), n_rows))
        for start in range(0, n_rows, BLOCK_ROWS):
            rows = slice(start, min(start + BLOCK_ROWS, n_rows))
            out[:, rows] = evaluate(program, rows.stop - start, take(columns, rows))
        return out
    found = in_strips(program, n_rows, columns)
    return program.on_rows(n_rows, columns) if found is None else found


def in_strips(program: Program, n_rows: int, columns: Sequence[Any]) -> Array | None:
    """Act as `evaluate`, or give None where numpy must do it."""
    if n_rows < _LEAST_ROWS or n_rows * _work(program) < _LEAST_WORK:
        return None
    plan = _plan(program, tuple(column.ndim > 0 for column in columns))
    if plan is None:
        return None
    with np.errstate(all="ignore"):
        fixed = np.array(
            [*plan.shared.run(*columns), *plan.constants], dtype=np.float64
        )
    table = np.array([column for column in columns if column.ndim])
    out = np.empty((len(plan.outputs), n_rows))
    registers = aligned_empty(plan.n_registers * _STRIDE)
    return out if _run(plan.code, fixed, table, plan.outputs, registers, out) else None


@lru_cache(maxsize=512)
def _work(program: Program) -> int:
    """Count the steps. Those that numpy runs as scalar calls, like sinh, weigh more."""
    return sum(20 if node.op.row_form else 1 for node in program.steps)


@lru_cache(maxsize=512)
def _plan(program: Program, varying: tuple[bool, ...]) -> _Plan | None:
    vectors = [x for x, varies in zip(program.inputs, varying, strict=True) if varies]
    shared = program.untouched_by(vectors)
    code, values, outputs = assemble(
        Program(part(vectors + shared, program.outputs), len(vectors + shared))
    )
    ops = code[:, 0]
    jumps = np.flatnonzero((ops == JUMP_IF) | (ops == JUMP_UNLESS))
    usual = np.ones(len(code), dtype=bool)
    for line in jumps:
        usual[line : code[line, 1]] = False
    unknown = (ops > _LAST_VECTOR_OPERATION) & (ops != COPY)
    if (unknown & usual).any() or (code[jumps, 1] <= jumps).any():
        return None
    n_inputs = len(vectors) + len(shared)
    return _Plan(
        Program(part(program.inputs, shared), len(varying)),
        *_share_registers(code, values, outputs, n_inputs),
    )


def _share_registers(
    code: Array, values: Array, outputs: Array, n_inputs: int
) -> tuple[Array, Array, Array, int]:
    """Put the constants after the inputs, and let values take turns in the rest."""
    lines = code.tolist()
    written = {line[1] for line in lines if line[0] not in (JUMP_IF, JUMP_UNLESS)}
    constants = [i for i in range(n_inputs, len(values)) if i not in written]
    place = {old: new for new, old in enumerate([*range(n_inputs), *constants])}
    last_read = {old: i for i, line in enumerate(lines) for old in line[2:]}
    temporary = written - set(outputs.tolist())
    count = len(place)
    free: list[int] = []
    for i, line in enumerate(lines):
        ending = {old for old in line[2:] if old in temporary and last_read[old] == i}
        if line[0] not in (JUMP_IF, JUMP_UNLESS):
            if line[1] not in place:
                place[line[1]], count = (
                    (free.pop(), count) if free else (count, count + 1)
                )
            line[1] = place[line[1]]
        line[2:] = [place[old] for old in line[2:]]
        free += [place[old] for old in sorted(ending)]
    new_outputs = np.array([place[old] for old in outputs.tolist()])
    return (
        np.array(lines, dtype=np.int32).reshape(-1, 6),
        values[constants],
        new_outputs,
        count,
    )


@kernel
def _run(
    code: Array, fixed: Array, table: Array, outputs: Array, r: Array, out: Array
) -> bool:
    """Fill ``out``. Give up at an unknown step, or where a strip's rows part ways."""
    n_vectors, n_rows = table.shape
    for j in range(fixed.size):
        for i in range(_STRIP):
            r[(n_vectors + j) * _STRIDE + i] = fixed[j]
    for start in range(0, n_rows, _STRIP):
        width = min(_STRIP, n_rows - start)
        for j in range(n_vectors):
            _copy(table[j, start:], r[j * _STRIDE :], width)
        line = 0
        while line < code.shape[0]:
            op, t = code[line, 0], code[line, 1] * _STRIDE
            a, b = code[line, 2] * _STRIDE, code[line, 3] * _STRIDE
            c, d = code[line, 4] * _STRIDE, code[line, 5] * _STRIDE
            if JUMP_IF <= op <= JUMP_UNLESS:
                count = 0
                for i in range(width):
                    count += r[a + i] != 0
                if 0 < count < width:
                    return False
                if (count > 0) == (op == JUMP_IF):
                    line = code[line, 1] - 1
            elif op < 23 or op == COPY:
                u = np.uint64
                _elementary(op, r, u(t), u(a), u(b), u(c), u(width))
            elif not _special(
                op, r[a : a + width], r[b:], r[c:], r[d:], r[t : t + width]
            ):
                return False
            line += 1
        for j in range(outputs.size):
            _copy(r[outputs[j] * _STRIDE :], out[j, start:], width)
    return True


@kernel
def _copy(source: Array, target: Array, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@kernel(inline=True)
def _choose(condition: float, a: float, b: float) -> float:
    return a if condition != 0 else b


@kernel
def _elementary(op: int, r: Array, t: Any, a: Any, b: Any, c: Any, width: Any) -> None:
    if op == 0 or op == 9:
        for i in range(width):
            r[t + i] = r[a + i] * r[b + i]
    elif op == 1:
        for i in range(width):
            r[t + i] = r[a + i] + r[b + i]
    elif op == 2:
        for i in range(width):
            r[t + i] = r[a + i] - r[b + i]
    elif op == 3:
        for i in range(width):
            r[t + i] = r[a + i] / r[b + i]
    elif op == 4:
        for i in range(width):
            r[t + i] = -r[a + i]
    elif op == 5:
        for i in range(width):
            r[t + i] = _choose(r[a + i], r[b + i], r[c + i])
    elif op == 6:
        for i in range(width):
            r[t + i] = 1.0 if r[a + i] < r[b + i] else 0.0
    elif op == 7:
        for i in range(width):
            r[t + i] = 1.0 if r[a + i] <= r[b + i] else 0.0
    elif op == 8:
        for i in range(width):
            r[t + i] = 1.0 if r[a + i] == r[b + i] else 0.0
    elif op == 10:
        for i in range(width):
            r[t + i] = 1.0 if r[a + i] + r[b + i] != 0 else 0.0
    elif op == 11:
        for i in range(width):
            r[t + i] = abs(r[a + i] - r[b + i])
    elif op == 12:
        for i in range(width):
            r[t + i] = 1 - r[a + i]
    elif 13 <= op <= 16:
        loops.apply(op - 13, r, a, r, t, width)
    elif op == 17:
        for i in range(width):
            r[t + i] = math.sqrt(r[a + i])
    elif op == 18:
        for i in range(width):
            r[t + i] = abs(r[a + i])
    elif op == 19:
        for i in range(width):
            r[t + i] = np.floor(r[a + i])
    elif op == 20:
        for i in range(width):
            r[t + i] = math.copysign(r[a + i], r[b + i])
    elif op == 21:
        for i in range(width):
            r[t + i] = np.minimum(r[a + i], r[b + i])
    elif op == 22:
        for i in range(width):
            r[t + i] = np.maximum(r[a + i], r[b + i])
    else:
        for i in range(width):
            r[t + i] = r[a + i]


@kernel(inline=True)
def _special(op: int, a: Array, b: Array, c: Array, d: Array, out: Array) -> bool:
    if op == 23:
        kernels.fill_normal_outer(a, out)
    elif op == 24:
        kernels.fill_stirling(a, out)
    elif op == 25:
        kernels.fill_stirling_1(a, out)
    elif op == 26:
        kernels.fill_stirling_2(a, out)
    elif op == 27:
        kernels.fill_beta_fraction(a, b, c, d, out)
    elif op == 28:
        kernels.fill_half_order_bessel(a, b, out)
    return op <= _LAST_VECTOR_OPERATION
