"""Turn an estimator's checked parameters and its rows into a fitted curve."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pliant_core.partitions import Partitioned
from pliant_core.quantiles import order_statistics
from pliant_core.validation import Floats
from rgram.curve import Extent, Rows
from rgram.local.bandwidths import (
    CRITERIA,
    RULES,
    Selection,
    deviation,
    quartile_range,
    quartile_ranks,
    rule_of_thumb,
    select,
)
from rgram.local.curve import SmoothCurve
from rgram.local.cuts import MANY_ROWS
from rgram.local.direct import Method
from rgram.local.guard import fine_width
from rgram.local.nodes import box_width
from rgram.local.plugin import plugin_bandwidth
from rgram.local.profiles import PROFILES, canonical_bandwidth, is_compact
from rgram.local.smoother import Smoother, Weighted, Window
from rgram.local.summary import Scales, summarise
from rgram.notes import Notes
from rgram.warnings import NumericalWarning

Choice = tuple[Floats, Selection | None]


class Plan(NamedTuple):
    """What was asked for. ``bandwidth`` is a rule's name or a width per feature."""

    bandwidth: str | Floats
    adjust: float
    span: float
    rounds: int
    strict: bool
    method: Method
    labels: list[str]
    verbose: bool

    def fit(
        self, rows: Rows, extent: Extent, notes: Notes, shared: Choice | None = None
    ) -> SmoothCurve:
        """Fit rows in memory, with the ``shared`` bandwidth if there is one."""
        weighted = Weighted.of(rows)
        fixed, selection = shared or self.choose(rows, weighted, extent, notes)
        window = Window(fixed, self.span, self.adjust)
        smoother = Smoother(rows, weighted, window, self.method)
        robustness = smoother.robustness(self.rounds) if self.rounds else None
        options = (self.strict, self.rounds, robustness, selection)
        curve = SmoothCurve(rows, extent, window, self.method, *options)
        curve.smoother = smoother.robust(robustness)
        return curve

    def choose(
        self, rows: Rows, weighted: Weighted, extent: Extent, notes: Notes
    ) -> Choice:
        """Give the bandwidths, with the curve of the criterion that chose them."""
        if not isinstance(self.bandwidth, str):
            return self._adjusted(self.bandwidth), None
        by_rule = self.bandwidth in RULES
        rule = self.bandwidth if by_rule else "silverman"
        h = self._by_rule(rule, rows, weighted, extent, notes if by_rule else Notes())
        if by_rule:
            return self._adjusted(h), None
        smoother = Smoother(rows, weighted, Window(h), self.method)
        h, selection = self._from_response(smoother, notes)
        if self.rounds:
            # Outliers mislead the first choice, so choose again once they are known.
            robustness = replace(smoother, window=Window(h)).robustness(self.rounds)
            h, selection = self._from_response(smoother.robust(robustness), notes)
        return self._adjusted(h), selection

    def _adjusted(self, h: Floats) -> Floats:
        adjusted = np.array([each * self.adjust for each in h.tolist()])
        if not self.span and not all(1e-300 < each < math.inf for each in adjusted):
            raise ValueError(
                f"The bandwidth, with bandwidth_adjust, comes to {adjusted.tolist()}, "
                "which floats cannot work with. Rescale the feature."
            )
        return adjusted

    def _by_rule(
        self, rule: str, rows: Rows, weighted: Weighted, extent: Extent, notes: Notes
    ) -> Floats:
        def iqr(x: Floats) -> float:
            on_line = len(rows.x) == 1 and weighted.positions is None
            if on_line and is_compact(self.method.kernel) and x.size < MANY_ROWS:
                # Predictions will need this order anyway.
                lower, upper = weighted.sample.order.values[quartile_ranks(x.size)]
                return float(upper - lower)
            return quartile_range(x)

        shrink = len(rows) ** (-1 / (4 + len(rows.x)))
        features = zip(rows.x, extent.low, extent.high, self.labels, strict=True)
        return np.array(
            [
                rule_of_thumb(
                    rule, deviation(x, low, high), partial(iqr, x), shrink, label, notes
                )
                for x, low, high, label in features
            ]
        )

    def _from_response(self, smoother: Smoother, notes: Notes) -> Choice:
        criterion = str(self.bandwidth)
        if criterion not in CRITERIA:
            if (h := plugin_bandwidth(smoother.sample)) is not None:
                ratio = canonical_bandwidth(self.method.kernel)
                return np.array([h * ratio / PROFILES["gaussian"].canonical]), None
            criterion = "cv"
            notes.add(
                NumericalWarning,
                "The plug-in rule cannot estimate the curvature or the noise of these "
                "data, so the bandwidth was chosen by cross-validation.",
            )
        return select(smoother, criterion, self.verbose)

    def choose_from_parts(
        self, parts: Partitioned, extent: Extent, scales: Scales, notes: Notes
    ) -> Floats:
        """Give the bandwidth of partitioned rows."""
        if not isinstance(self.bandwidth, str):
            return self._adjusted(self.bandwidth)

        def iqr() -> float:
            known = [(extent.n_rows, extent.low[0], extent.high[0])]
            lower, upper = order_statistics(parts, _feature, quartile_ranks, known)[0]
            return float(upper - lower)

        n, width = extent.n_rows, extent.high[0] - extent.low[0]
        spread = width * math.sqrt(scales.scatter / max(n - 1, 1))
        h = rule_of_thumb(self.bandwidth, spread, iqr, n**-0.2, self.labels[0], notes)
        return self._adjusted(np.array([h]))

    def measure_parts(self, parts: Partitioned, extent: Extent) -> Scales:
        """Check that partitioned rows can be fitted so, and make the first pass."""
        for refused, what in (
            (len(self.labels) > 1, "several features"),
            (callable(self.method.kernel), "a custom kernel"),
            (self.span, "span"),
            (self.rounds, "robust=True"),
            (
                isinstance(self.bandwidth, str) and self.bandwidth not in RULES,
                f'bandwidth="{self.bandwidth}"',
            ),
        ):
            if refused:
                raise ValueError(
                    f"KernelSmoother needs the rows in memory for {what}. Collect the "
                    "data, or a sample of it."
                )
        low, high = extent.low[0], extent.high[0]
        return parts.reduce(partial(Scales.of, low, high - low), Scales.merge)

    def fit_parts(
        self, parts: Partitioned, extent: Extent, notes: Notes, h: Floats | None
    ) -> SmoothCurve:
        """Fit partitioned rows, with the bandwidth ``h`` if it is known."""
        scales = self.measure_parts(parts, extent)
        h = self.choose_from_parts(parts, extent, scales, notes) if h is None else h
        low, high = extent.low[0], extent.high[0]
        # Floats near a large offset are too coarse for the nodes of a narrow box.
        least = box_width(max(-low, high, 1e-250) * 2.0**-41)
        narrowest = widest = max(least, fine_width(min(h[0], (high - low) / 2 or h[0])))
        if is_compact(self.method.kernel):
            # A window's rim cuts through a box, so the boxes are as fine as fits.
            narrowest = max(least, widest * 2.0**-18)
        summary = summarise(parts, scales, narrowest, widest)
        if self.method.kernel == "uniform" and summary.condensed.size:
            notes.add(
                NumericalWarning,
                "x has too many distinct values to keep, so the uniform kernel's edge "
                f"is placed to within {summary.width:.2g}. The other kernels have no "
                "jump there, and stay accurate.",
            )
        method = self.method._replace(brute=False)
        return SmoothCurve(
            None, extent, Window(h), method, self.strict, summary=summary
        )


def _feature(rows: Rows) -> list[tuple[Floats, None]]:
    return [(rows.x[0], None)]
