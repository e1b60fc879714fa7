"""Rows' moments as vector instructions, which numba does not find by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# The nodes of a box, and so the moments that it keeps.
PER_BOX = 16

_LANE = ir.IntType(32)
_VECTOR = ir.VectorType(ir.DoubleType(), PER_BOX)
_QUARTER = ir.VectorType(ir.DoubleType(), 4)


@intrinsic
def add_powers(
    _: Any, cells: Any, box: Any, rows: Any, first: Any, end: Any, frame: Any
) -> Any:
    """Add Σa·t^j and Σb·t^j, for j < PER_BOX, to the first rows of ``cells[box]``.

    The sums run over ``rows[first:end]``, each a triple (x, a, b), and stay in
    registers. t is (x - frame[0])·frame[1]. Both arrays are contiguous.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def shuffled(left: Any, right: Any, lanes: list[int]) -> Any:
            order = ir.VectorType(_LANE, len(lanes))(lanes)
            return builder.shuffle_vector(left, right, order)

        def repeated(value: Any, count: int) -> Any:
            single = builder.insert_element(_QUARTER(None), value, _LANE(0))
            return shuffled(single, single, [0] * count)

        def address(argument: int, index: Any, stride: int, offset: int) -> Any:
            kind, value = signature.args[argument], arguments[argument]
            data = context.make_array(kind)(context, builder, value).data
            place = builder.mul(index, index.type(stride))
            return builder.gep(data, [builder.add(place, index.type(offset))])

        centre, scale = cgutils.unpack_tuple(builder, arguments[5])
        zero, ones = _VECTOR([0.0] * PER_BOX), _QUARTER([1.0] * 4)
        sums = [cgutils.alloca_once_value(builder, zero) for _ in range(2)]
        with cgutils.for_range(builder, arguments[4], start=arguments[3]) as loop:
            x, *factors = (builder.load(address(2, loop.index, 3, k)) for k in range(3))
            t = repeated(builder.fmul(builder.fsub(x, centre), scale), 4)
            base = builder.fmul(t, t)
            powers = builder.fmul(
                shuffled(ones, t, [0, 5, 2, 7]), shuffled(ones, base, [0, 1, 6, 7])
            )
            while (count := powers.type.count) < PER_BOX:
                base = builder.fmul(base, base)
                higher = builder.fmul(
                    powers, shuffled(base, base, [0, 1, 2, 3] * (count // 4))
                )
                powers = shuffled(powers, higher, list(range(2 * count)))
            for total, factor in zip(sums, factors, strict=True):
                fused = ["contract"]
                term = builder.fmul(powers, repeated(factor, PER_BOX), flags=fused)
                builder.store(
                    builder.fadd(builder.load(total), term, flags=fused), total
                )
        for row, total in enumerate(sums):
            place = address(0, arguments[1], 3 * PER_BOX, row * PER_BOX)
            place = builder.bitcast(place, _VECTOR.as_pointer())
            before = builder.load(place, align=8, typ=_VECTOR)
            builder.store(builder.fadd(before, builder.load(total)), place, align=8)

    whole = types.int64
    return types.void(cells, whole, rows, whole, whole, frame), generate
