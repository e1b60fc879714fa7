"""How one predictor's columns are arranged for the passes over the rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gamlss_dist.expressions import evaluate
from gamlss_dist.scoring import Layout
from gamlss_dist.smooths import Shrunk
from gamlss_dist.terms import LinearTerm, Predictor, Term
from pliant_core.validation import (
    Floats,
)

# A term of factors with more columns than this is laid out as a band.
_WIDEST_DENSE = 12


@dataclass(frozen=True)
class Frame:
    """How a predictor's columns are laid out for the passes.

    The dense columns come first, less ``centre``, times ``scale``, and then mixed.
    ``places`` holds the position of each column among the predictor's coefficients.
    """

    predictor: Predictor
    dense: tuple[Term, ...]
    banded: tuple[Term, ...]
    places: Any
    centre: Floats
    scale: Floats | None = None
    mix: Floats | None = None

    @classmethod
    def of(cls, predictor: Predictor, X: Floats) -> Frame:
        """Choose a layout, centred on the first rows of ``X``."""
        dense: list[Term] = []
        banded: list[Term] = []
        first = list(range(predictor.has_intercept))
        last: list[int] = []
        for term, place in predictor.placed_terms():
            narrow = isinstance(term, LinearTerm) and term.size <= _WIDEST_DENSE
            is_dense = narrow or isinstance(term, Shrunk)
            (dense if is_dense else banded).append(term)
            (first if is_dense else last).extend(range(place.start, place.stop))
        places = np.array(first + last, dtype=np.intp)
        frame = cls(
            predictor, tuple(dense), tuple(banded), places, np.zeros(len(first))
        )
        if not dense:
            return frame
        columns = frame.dense_columns(X[:256])
        if predictor.has_intercept:
            # Measuring from a real row makes a constant column exactly zero.
            frame.centre[1:] = columns[1:, 0] + (columns - columns[:, :1])[1:].mean(
                axis=1
            )
        exponents = np.frexp(np.abs(columns).max(axis=1))[1]
        if np.abs(exponents).max() > 64:
            # In such units, products of columns could leave the range of floats.
            return replace(
                frame,
                scale=np.ldexp(1.0, -exponents.clip(-1000) * (abs(exponents) > 64)),
            )
        return frame

    @property
    def n_linear(self) -> int:
        """The number of dense columns without a penalty, which come first."""
        shrunk = sum(term.size for term in self.dense if isinstance(term, Shrunk))
        return len(self.centre) - shrunk

    def dense_columns(self, X: Floats, out: Floats | None = None) -> Floats:
        """Give the dense columns, as an array of shape (p, n)."""
        shape = len(self.centre), len(X)
        columns = np.empty(shape) if out is None else out.reshape(shape)
        at = int(self.predictor.has_intercept)
        columns[:at] = 1.0
        for term in self.dense:
            if isinstance(term, LinearTerm) and not term.factors:
                values = evaluate(term.expression, X, term.label)
            else:
                values = term.band(X).dense().T
            place = slice(at, at + term.size)
            np.subtract(values, self.centre[place, None], out=columns[place])
            at += term.size
        if self.scale is not None:
            columns *= self.scale[:, None]
        return columns if self.mix is None else np.matmul(self.mix, columns, columns)

    def lay_out(self, X: Floats, out: Floats | None = None) -> Layout:
        """Give all the columns for some rows; the dense ones may go in ``out``."""
        bands = tuple(term.band(X) for term in self.banded)
        constant = not self.predictor.varies
        dense = self.dense_columns(X, out)
        return Layout(dense, bands, self.predictor.offset(X), constant)

    def to_user(self, coefficients: Floats) -> Floats:
        """Express the layout's coefficients, along axis 0, as the predictor's."""
        raw, dense = coefficients.copy(), slice(len(self.centre))
        if self.mix is not None:
            raw[dense] = self.mix.T @ raw[dense]
        if self.scale is not None:
            raw[dense] = (raw[dense].T * self.scale).T
        if self.predictor.has_intercept:
            raw[0] -= self.centre @ raw[dense]
        return raw[np.argsort(self.places)]

    def user_means(self, means: Floats) -> Floats:
        """Give the means of the predictor's columns, from those before any mixing."""
        shifted = means.copy()
        if self.scale is not None:
            shifted[: len(self.centre)] /= self.scale
        shifted[: len(self.centre)] += self.centre
        return shifted[np.argsort(self.places)]
