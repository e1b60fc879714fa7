"""Training rows, a bandwidth and a method, ready to be fitted at any query."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pliant_core.saving import saveable
from pliant_core.validation import Floats
from rgram.curve import Ints, Rows
from rgram.local.direct import Job, Method
from rgram.local.fitting import fit, fit_at_rows
from rgram.local.nodes import Nodes
from rgram.local.order_kernels import neighbour_radii, redraw
from rgram.local.sample import Sample
from rgram.local.solve_kernels import VALUE


@saveable
class Window(NamedTuple):
    """How far a fit reaches: the larger of two widths, either of which may be zero.

    ``fixed`` has a bandwidth for each feature. The other is ``stretch`` times the
    distance that takes in the share ``span`` of the rows.
    """

    fixed: Floats
    span: float = 0.0
    stretch: float = 1.0


class Weighted(NamedTuple):
    """The rows of positive weight, and where they are among all (None: all)."""

    sample: Sample
    positions: Ints | None

    @classmethod
    def of(cls, rows: Rows, robustness: Floats | None = None) -> Weighted:
        """Scale the weights to at most one, and leave out those that are zero."""
        w = rows.w
        if robustness is not None:
            w = robustness if w is None else w / w.max() * robustness
        if w is not None and not (w := w / w.max()).all():
            kept = np.flatnonzero(w)
            return cls(Sample(rows.x.take(kept, axis=1), rows.y[kept], w[kept]), kept)
        sample = Sample(rows.x, rows.y, w)
        sample.bounds, sample.y_bounds = map(tuple, rows.ranges[[0, -1]])
        return cls(sample, None)

    def own(self, values: Floats) -> Floats:
        """Keep, of a value for each of all rows, those of these rows."""
        return values if self.positions is None else values[self.positions]


@dataclass(frozen=True)
class Smoother:
    """A linear smoother. ``rows`` is None when only their sums are known."""

    rows: Rows | None
    weighted: Weighted
    window: Window
    method: Method

    @property
    def sample(self) -> Sample:
        """The rows of positive weight."""
        return self.weighted.sample

    def of_degree(self, degree: int, deriv: int = 0) -> Smoother:
        """Give the smoother of another degree, on the same layouts."""
        return replace(self, method=self.method._replace(degree=degree, deriv=deriv))

    @cached_property
    def _sorted_x(self) -> Floats:
        if self.rows is None or self.weighted.positions is None:
            return self.sample.order.values
        return np.sort(self.rows.x[0])

    def widths(self, q: Floats) -> Floats:
        """Give the bandwidths: shape (d, 1) if they are fixed, else (1, m)."""
        fixed, span, stretch = self.window
        if not span:
            return fixed[:, None]
        x, radii = self._sorted_x, np.empty(q.shape[1])
        neighbour_radii(x, q[0], max(1, int(span * x.size + 1e-7)), radii)
        h = np.maximum(radii * stretch, fixed[0])
        if not h.all():
            # The nearest rows are ties of the query: reach no other value.
            gaps = np.diff(x)
            h[h == 0] = 1e-4 * gaps.min(where=gaps > 0, initial=x[-1] - x[0] or 1.0)
        return h[None]

    def at(
        self, q: Floats, norm: bool = False, variances: Floats | None = None
    ) -> Floats:
        """Give the table of results (see ``fitting``) at queries (d, m)."""
        return fit(Job.of(self.sample, self.method, norm, variances), q, self.widths)

    def at_rows(self, variances: Floats | None = None) -> Floats:
        """Give the table of results at the rows of positive weight."""
        job = Job.of(self.sample, self.method, False, variances)
        return fit_at_rows(job, self.widths)

    def robustness(self, rounds: int) -> Floats | None:
        """Give all rows' bisquare weights after some refits (Cleveland 1979)."""
        assert self.rows is not None
        level, weights = self.of_degree(self.method.degree), None
        x, y = self.sample.x, self.sample.y
        negligible = 1e-12 * np.median(np.abs(y - self.sample.shift))
        for _ in range(rounds):
            sample = Weighted.of(self.rows, weights).sample
            fitted = fit(Job.of(sample, level.method), x, self.widths)[VALUE]
            # A row whose whole window was rejected has no residual to judge it by.
            sizes = np.nan_to_num(np.abs(y - fitted))
            if (scale := 6 * np.median(sizes)) <= negligible:
                break
            weights = np.zeros(len(self.rows))
            bisquare = (1 - np.minimum(sizes / scale, 1) ** 2) ** 2
            positions = self.weighted.positions
            weights[slice(None) if positions is None else positions] = bisquare
        return weights

    def robust(self, robustness: Floats | None) -> Smoother:
        """Give the smoother whose weights are multiplied by ``robustness``."""
        if robustness is None or self.rows is None:
            return self
        return replace(self, weighted=Weighted.of(self.rows, robustness))

    def redrawer(self) -> Callable[[Ints], Sample | None]:
        """Give a function from drawn rows of one feature to their sample, unsorted."""
        rows, shift, y_scale = self.rows, self.sample.shift, self.sample.y_scale
        assert rows is not None
        x, own_slots = self.sample.distinct
        slots, terms = np.zeros(len(rows), dtype=np.int64), np.zeros((len(rows), 2))
        positions = self.weighted.positions
        kept = slice(None) if positions is None else positions
        slots[kept] = own_slots
        terms[kept, 0] = 1.0 if self.sample.w is None else self.sample.w
        terms[:, 1] = terms[:, 0] * (rows.y - shift)

        def sample_of(drawn: Ints) -> Sample | None:
            table = np.zeros((3, x.size))
            count = redraw(x, slots, terms, drawn, table)
            nodes = Nodes(table[0, :count], table[1, :count], table[2, :count])
            return Sample.of_nodes(nodes, shift, y_scale) if count else None

        return sample_of
