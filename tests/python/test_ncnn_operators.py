"""Each lowering, in real ncnn, over seeded random shapes and attributes.

A test's cases are the branches of one model, so that they share one conversion.
"""

import numpy as np
import pytest
from onnx import TensorProto

from ncnn_helpers import Graph, converted

FAMILIES = []


def family(count, *opsets):
    """The function gives one case's output, or several. `turn` counts the cases."""

    def register(make):
        for opset in opsets or (20,):
            FAMILIES.append(pytest.param(make, count, opset, id=f"{make.__name__}-{opset}"))
        return make

    return register


def nth(turn, choices):
    return choices[turn % len(choices)]


def axis_in(g, shape):
    return g.between(-len(shape), len(shape) - 1)


def some_axes(g, shape):
    chosen = g.random.permutation(len(shape))[: g.between(1, len(shape))]
    return [int(axis) - g.pick(0, len(shape)) for axis in chosen]


def broadcast_pair(g):
    shape = g.shape()

    def thinned():
        return [g.pick(size, size, 1) for size in shape[g.pick(0, 0, g.between(0, len(shape))) :]]

    other = thinned()
    pair = [
        g.tensor(g.pick(shape, thinned())),
        g.tensor(other) if g.between(0, 1) else g.floats(*other),
    ]
    return pair[:: g.pick(1, -1)]


def positive(g, x):
    return g.Add(g.Abs(x), 0.5)


def window(g, count):
    return {
        "kernel_shape": [g.between(1, 4) for _ in range(count)],
        "strides": [g.between(1, 3) for _ in range(count)],
    }


def channels_of(g):
    """Groups, and inputs and outputs for each: plain, depthwise or grouped."""
    return g.pick(
        (1, g.pick(1, 3, 8, 16), g.pick(1, 4, 5, 16)),
        (g.pick(3, 8, 16), 1, g.pick(1, 1, 2)),
        (g.pick(2, 3), g.pick(2, 4), g.pick(1, 3, 8)),
    )


def maybe_activated(g, x):
    kind = g.pick("", "Relu", "LeakyRelu", "Sigmoid", "HardSwish", "Mish", "Clip")
    return g.Clip(x, -1.0, 2.0) if kind == "Clip" else g.op(kind, x) if kind else x


@family(70)
def convolution(g, turn):
    count = g.pick(1, 2, 2)
    groups, inputs, outputs = channels_of(g)
    attributes = window(g, count)
    sizes = [g.between(10, 15) for _ in range(count)]
    if turn % 10 == 0:
        attributes["kernel_shape"] = sizes = [1] * count
    elif turn % 4 == 0:
        attributes["auto_pad"] = g.pick("SAME_UPPER", "SAME_LOWER", "VALID")
        attributes["kernel_shape"] = [max(k, 3) for k in attributes["kernel_shape"]]
    else:
        attributes["pads"] = [g.between(0, 3) for _ in range(2 * count)]
        attributes["dilations"] = [g.pick(1, 1, 2, 3) for _ in range(count)]
    x = g.tensor([g.pick(1, 1, 1, 2), groups * inputs, *sizes])
    weight = 0.3 * g.floats(groups * outputs, inputs, *attributes["kernel_shape"])
    bias = [g.floats(groups * outputs)][: g.between(0, 1)]
    return maybe_activated(g, g.Conv(x, weight, *bias, group=groups, **attributes))


@family(60)
def deconvolution(g, turn):
    count = g.pick(1, 2, 2)
    groups, inputs, outputs = channels_of(g)
    attributes = window(g, count)
    sizes = [g.between(4, 7) for _ in range(count)]
    if turn % 4 == 0:
        attributes["kernel_shape"] = [g.between(3, 5) for _ in range(count)]
        attributes["auto_pad"] = g.pick("SAME_UPPER", "SAME_LOWER")
    elif turn % 4 == 1:
        parts = zip(sizes, attributes["strides"], attributes["kernel_shape"], strict=True)
        attributes["output_shape"] = [(n - 1) * s + k - g.between(0, 3) for n, s, k in parts]
    else:
        attributes["pads"] = [g.between(0, 1) for _ in range(2 * count)]
        attributes["dilations"] = [g.pick(1, 1, 2) for _ in range(count)]
        attributes["output_padding"] = [g.between(0, s - 1) for s in attributes["strides"]]
    x = g.tensor([g.pick(1, 1, 1, 2), groups * inputs, *sizes])
    weight = 0.3 * g.floats(groups * inputs, outputs, *attributes["kernel_shape"])
    bias = [g.floats(groups * outputs)][: g.between(0, 1)]
    return maybe_activated(g, g.ConvTranspose(x, weight, *bias, group=groups, **attributes))


@family(100)
def pooling(g, turn):
    kind = nth(turn, ["MaxPool", "AveragePool"])
    count = g.pick(1, 2, 2)
    x = g.tensor([g.pick(1, 1, 2), g.pick(1, 3, 4, 16), *(g.between(7, 12) for _ in range(count))])
    if turn % 9 == 0:
        return g.op("Global" + kind, x)
    attributes = window(g, count)
    if turn % 5 == 0:
        attributes["kernel_shape"] = [max(k, 3) for k in attributes["kernel_shape"]]
        attributes["auto_pad"] = g.pick("SAME_UPPER", "SAME_LOWER")
    else:
        attributes["pads"] = [g.between(0, k - 1) for k in 2 * attributes["kernel_shape"]]
        attributes["ceil_mode"] = g.between(0, 1)
        if kind == "MaxPool" and turn % 3 == 0:
            attributes["dilations"] = [g.between(1, 2) for _ in range(count)]
    if kind == "AveragePool":
        attributes["count_include_pad"] = g.between(0, 1)
    return g.op(kind, x, **attributes)


@family(70, 23)
def normalization(g, turn):
    shape = g.shape(3, 5)
    shape[1], shape[-1] = g.pick(2, 4, 6, 16), g.pick(5, 8)
    x, channels, epsilon = g.tensor(shape), shape[1], g.pick(1e-5, 0.1)
    by_channel = g.floats(channels), g.floats(channels)
    axis = g.between(1, len(shape) - 1)
    scale = g.floats(*g.pick(shape[axis:], shape[axis:], shape[-1:]))
    cases = [
        lambda: g.BatchNormalization(
            x, *by_channel, g.floats(channels), 0.1 + g.floats(channels) ** 2, epsilon=epsilon
        ),
        lambda: g.InstanceNormalization(x, *by_channel, epsilon=epsilon),
        lambda: g.GroupNormalization(x, *by_channel, num_groups=g.pick(1, 2), epsilon=epsilon),
        lambda: g.LayerNormalization(
            x, scale, *[g.floats(*scale.shape)][: g.between(0, 1)], axis=axis, epsilon=epsilon
        ),
        lambda: g.RMSNormalization(x, scale, axis=axis, epsilon=epsilon),
        lambda: g.LpNormalization(x, axis=axis_in(g, shape), p=g.pick(1, 2)),
        lambda: g.MeanVarianceNormalization(x, axes=[0, len(shape) - 1]),
        lambda: g.LRN(g.tensor([1, 8, 3, 5]), size=g.pick(3, 5), alpha=0.3, beta=0.6, bias=2.0),
    ]
    return nth(turn, cases)()


@family(80)
def products(g, turn):
    rows, depth, columns = (g.pick(1, 3, 4, 8, 17) for _ in range(3))

    def operand(shape, chance_of_constant):
        return g.floats(*shape) if g.random.random() < chance_of_constant else g.tensor(shape)

    if turn % 2:
        flags = {"transA": g.pick(0, 0, 1), "transB": g.between(0, 1)}
        a = g.tensor([rows, depth][:: -1 if flags["transA"] else 1])
        b = operand([depth, columns][:: -1 if flags["transB"] else 1], 0.7)
        c = operand(g.pick([], [columns], [1, columns], [rows, 1], [rows, columns]), 0.7)
        factors = {"alpha": g.pick(1.0, 0.5), "beta": g.pick(1.0, -2.0)}
        return maybe_activated(g, g.Gemm(a, b, *[c][: g.between(0, 1)], **flags, **factors))
    batch = g.shape(1, 4)[: g.between(0, 3)]

    def batch_part():
        return [g.pick(size, size, 1) for size in batch[g.pick(0, 0, len(batch), 1) :]]

    a = g.tensor(g.pick([depth], *3 * [[*batch_part(), rows, depth]]))
    if turn % 6 == 0:
        return g.Mul(
            g.Add(g.MatMul(a, g.floats(depth, columns)), g.floats(columns)), g.floats(columns)
        )
    b = operand(g.pick([depth], *3 * [[*batch_part(), depth, columns]]), 0.3)
    return g.MatMul(a, b)


@family(14)
def einsum(g, turn):
    equations = ["bij,bjk->bik", "bhqd,bhkd->bhqk", "bchw,bkc->bkhw", "i,j->ji", "ijk,jl->li"]
    equation = nth(turn, [*equations, "bmchw,bnmc->bmhwn", "i,i->"])
    sizes = {letter: g.pick(1, 2, 3, 4) for letter in sorted(set(equation))}
    operands = equation.split("->")[0].split(",")
    return g.Einsum(*(g.tensor([sizes[x] for x in each]) for each in operands), equation=equation)


@family(60, 24)
def activations(g, turn):
    shape = g.shape()
    x = g.Mul(g.tensor(shape), 3.0)
    alpha = float(g.random.uniform(0.1, 1.5))
    slopes = g.floats(*(g.pick(1, size) for size in shape[g.between(0, len(shape) - 1) :]))
    plain = ["Relu", "Sigmoid", "Tanh", "Erf", "HardSwish", "Mish", "Softsign"]
    with_alpha = ["LeakyRelu", "Elu", "Celu", "ThresholdedRelu", "Swish"]
    cases = [
        *(lambda kind=kind: g.op(kind, x) for kind in plain),
        *(lambda kind=kind: g.op(kind, x, alpha=alpha) for kind in with_alpha),
        lambda: g.Selu(x, alpha=alpha, gamma=1.2),
        lambda: g.HardSigmoid(x, alpha=g.pick(alpha, -alpha), beta=0.4),
        lambda: g.Gelu(x, approximate=g.pick("none", "tanh")),
        lambda: g.Softplus(g.Concat(x, g.Mul(x, 60.0), axis=0)),
        lambda: g.PRelu(x, slopes),
        lambda: g.PRelu(g.tensor([1, 8, 3, 8]), g.floats(8, 1, 1)),
        lambda: g.Clip(x, g.pick("", -1.0, 0.0), g.pick("", 2.0)),
        lambda: g.Clip(x, g.Sub(g.input([]), 4.0), 3.0),
    ]
    return nth(turn, cases)()


@family(60)
def unary(g, turn):
    x = g.Mul(g.tensor(g.shape()), 2.0)
    anywhere = ["Abs", "Neg", "Floor", "Ceil", "Round", "Exp", "Sin", "Cos", "Atan", "Sinh", "Cosh"]
    cases = [
        *(lambda kind=kind: g.op(kind, x) for kind in [*anywhere, "Sign"]),
        *(lambda kind=kind: g.op(kind, positive(g, x)) for kind in ["Sqrt", "Log", "Reciprocal"]),
        *(lambda kind=kind: g.op(kind, g.Softsign(x)) for kind in ["Tan", "Asin", "Acos"]),
        *(lambda power=power: g.Pow(x, power) for power in [0.0, 2.0, 3.0, 6.0]),
        *(lambda power=power: g.Pow(positive(g, x), power) for power in [0.5, -2.0, -0.3]),
        lambda: g.Pow(g.Relu(x), 1.5),
        lambda: g.Cast(g.Cast(x, to=TensorProto.INT32), to=TensorProto.FLOAT),
        lambda: g.Not(g.Cast(g.Relu(x), to=TensorProto.BOOL)),
        lambda: g.Div(g.Cast(g.Mul(x, 50.0), to=TensorProto.INT64), g.pick(3, 7, 41)),
        lambda: g.Dropout(g.Identity(x)),
    ]
    return nth(turn, cases)()


@family(130)
def binary(g, turn):
    a, b = broadcast_pair(g)
    kind = nth(turn, ["Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Mean", "Pow"])
    if kind in ("Max", "Min", "Sum", "Mean"):
        return g.op(kind, a, b, *[g.input([1])][: g.between(0, 1)])
    return g.op(
        kind, positive(g, a) if kind == "Pow" else a, positive(g, b) if kind == "Div" else b
    )


@family(45)
def logic(g, turn):
    a, b = (g.Round(x) for x in broadcast_pair(g))
    orders = ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"]
    cases = [
        *(lambda kind=kind: g.op(kind, a, b) for kind in orders),
        *(
            lambda kind=kind: g.op(kind, g.Less(a, 0.0), g.Less(b, 0.0))
            for kind in ["And", "Or", "Xor"]
        ),
        lambda: g.Where(g.Less(a, b), a, b),
        lambda: g.Exp(g.Where(g.Less(a, 0.0), -np.inf, b)),
    ]
    return nth(turn, cases)()


@family(60, 12, 20)
def reductions(g, turn):
    shape = g.shape()
    x, keep = g.tensor(shape), g.between(0, 1)
    kinds = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
    kind = nth(turn, [*kinds, "ArgMax", "ArgMin"])
    if kind.startswith("Arg"):
        last = g.between(0, 1)
        return g.op(kind, g.Round(x), axis=axis_in(g, shape), keepdims=keep, select_last_index=last)
    x = g.Add(g.Sigmoid(x), 0.5) if kind in ("Prod", "LogSum") else x
    axes = g.pick(None, *4 * [some_axes(g, shape)])
    if g.opset < 13:
        return g.op("Reduce" + kind, x, axes=axes, keepdims=keep)
    return g.op("Reduce" + kind, x, axes or "", keepdims=keep)


@family(36, 11, 20)
def softmax_and_running_sums(g, turn):
    shape = g.shape()
    x, axis = g.tensor(shape), axis_in(g, shape)
    if turn % 3 == 0:
        return g.CumSum(x, axis, exclusive=g.between(0, 1), reverse=g.between(0, 1))
    return g.op(nth(turn, ["Softmax", "LogSoftmax"]), x, axis=axis)


@family(110)
def resize(g, turn):
    sizes = [g.between(1, 9) for _ in range(g.pick(1, 2, 2, 2))]
    mode = nth(turn, ["nearest", "linear", "cubic"][: len(sizes) + 1])
    shape = [g.pick(1, 1, 2), g.pick(1, 3, 8), *sizes]
    coordinates = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    attributes = {"mode": mode, "coordinate_transformation_mode": g.pick(*coordinates)}
    if mode == "nearest":
        attributes["nearest_mode"] = g.pick("floor", "floor", "ceil", "round_prefer_floor")
    elif len(sizes) == 2 and turn % 7 == 0:
        attributes["antialias"] = 1
    if mode == "cubic":
        attributes["cubic_coeff_a"] = g.pick(-0.75, -0.75, -0.5)
    x = g.tensor(shape)
    if turn % 2:
        return g.Resize(x, "", "", [*shape[:2], *(g.between(2, 14) for _ in sizes)], **attributes)
    scales = [g.pick(1.0, 2.0, 3.0, 1.5, 1.7, 0.6 if size > 3 else 2.0) for size in sizes]
    return g.Resize(x, "", [1.0, 1.0, *scales], **attributes)


@family(10, 7, 9, 10)
def old_forms(g, turn):
    x = g.tensor([1, 3, g.between(3, 6), g.between(3, 6)])
    scales, mode = [1.0, 1.0, 2.0, 3.0], g.pick("nearest", "linear")
    cases = [
        lambda: g.Clip(x, min=-0.5, max=0.7),
        lambda: g.Pad(x, pads=[0, 0, 1, 2, 0, 1, 0, 1], value=2.0),
        lambda: g.Split(x, axis=1, split=[1, 2], outputs=2),
        lambda: g.Squeeze(g.Relu(g.Unsqueeze(x, axes=[2])), axes=[0]),
        lambda: {
            7: lambda: g.Upsample(x, scales=scales),
            9: lambda: g.Upsample(x, scales, mode=mode),
            10: lambda: g.Resize(x, scales, mode=mode),
        }[g.opset](),
        lambda: (
            g.Slice(x, [1], [-1], [3])
            if g.opset > 9
            else g.Slice(x, starts=[1], ends=[-1], axes=[3])
        ),
    ]
    return nth(turn, cases)()


@family(70)
def pad(g, turn):
    shape = g.shape(1, 5)
    mode = nth(turn, ["constant", "edge", "reflect", "wrap"])
    if mode == "constant":
        pads = [g.pick(0, 0, 1, 4, -1 if size > 2 else 2) for size in 2 * shape]
    else:
        pads = [g.pick(0, g.between(0, size - 1)) for size in 2 * shape]
    return g.Pad(g.tensor(shape), pads, g.pick("", -1.5), mode=mode)


@family(90)
def slices(g, turn):
    shape = g.shape() if turn else [1, 300]
    if turn == 0:  # ncnn takes -233 to mean that there is no bound.
        return g.Slice(g.tensor(shape), [-240], [-233], [1])
    axes, ranges = some_axes(g, shape), []
    for size in (shape[axis] for axis in axes):
        first, last = sorted(g.between(0, size - 1) for _ in range(2))
        step = g.pick(1, 1, 2, 3, -1, -2)
        if step > 0:
            ranges.append((g.pick(first, first - size, -99), g.pick(last + 1, 2**63 - 1), step))
        else:
            ranges.append((g.pick(last, last - size, 99), g.pick(first - size - 1, -(2**63)), step))
    starts, ends, steps = (list(each) for each in zip(*ranges, strict=True))
    return g.Slice(g.tensor(shape), starts, ends, axes, steps)


@family(100)
def transposes(g, turn):
    shape = g.shape(2, 7)
    x = g.tensor(shape)
    for _ in range(1 + turn % 2):
        permutation = [int(axis) for axis in g.random.permutation(len(shape))]
        shape = [shape[axis] for axis in g.random.permutation(len(shape))]
        x = g.Reshape(g.Relu(g.Transpose(x, perm=permutation)), shape)
    return x


@family(80)
def joins_and_repeats(g, turn):
    shape = g.shape(1, 5)
    axis = axis_in(g, shape)

    def with_size(size):
        return [size if i == axis % len(shape) else each for i, each in enumerate(shape)]

    sizes = [g.pick(1, 3, 4, 8) for _ in range(g.between(2, 3))]
    cases = [
        lambda: g.Concat(*(g.tensor(with_size(n)) for n in sizes), g.floats(*shape), axis=axis),
        lambda: g.Split(g.tensor(with_size(sum(sizes))), sizes, axis=axis, outputs=len(sizes)),
        lambda: g.Tile(g.tensor(shape), [g.pick(1, 1, 2, 3) for _ in shape]),
        lambda: g.Expand(g.tensor([g.pick(1, n) for n in shape]), [g.pick(1, 2), *shape]),
        lambda: g.Flatten(g.Unsqueeze(g.Relu(g.tensor(shape)), [axis]), axis=axis),
    ]
    return nth(turn, cases)()


@family(50)
def gather(g, turn):
    shape = g.shape(1, 4)
    axis = axis_in(g, shape)
    size = shape[axis]
    if turn % 5 == 0:
        ids = g.input([1, 6], values=g.random.integers(0, 20, (1, 6)))
        rows = g.Gather(g.floats(20, g.pick(1, 8)), ids)
        return g.Mul(rows, g.Unsqueeze(g.Cast(ids, to=TensorProto.FLOAT), [2]))
    if turn % 5 == 1:
        computed = g.Sub(g.ArgMax(g.tensor([size, 3]), axis=0, keepdims=0), g.pick(0, size))
        return g.Gather(g.pick(g.floats(*shape), g.tensor(shape)), computed, axis=axis)
    indices = g.random.integers(-size, size, g.pick((), (), (1,), (4,), (2, 3), (200,)))
    return g.Gather(g.tensor(shape), indices, axis=axis)


@family(40)
def shuffles(g, turn):
    n, c, h, w, r = (
        g.pick(1, 1, 2),
        g.pick(1, 3, 4, 8),
        g.between(2, 5),
        g.between(2, 5),
        g.pick(2, 3),
    )

    def spelled_out(before, split, permutation, after):
        x = g.Reshape(g.input(before), split)
        return g.Reshape(g.Transpose(x, perm=permutation), after)

    deep, wide = [n, c * r * r, h, w], [n, c, h * r, w * r]
    cases = [
        lambda: g.DepthToSpace(g.tensor(deep), blocksize=r, mode=g.pick("DCR", "CRD")),
        lambda: g.SpaceToDepth(g.tensor(wide), blocksize=r),
        lambda: spelled_out(deep, [n, r, c * r, h, w], [0, 2, 1, 3, 4], deep),
        lambda: spelled_out(deep, [n, c, r, r, h, w], [0, 1, 4, 2, 5, 3], wide),
        lambda: spelled_out(wide, [n, c, h, r, w, r], [0, 1, 3, 5, 2, 4], deep),
    ]
    return nth(turn, cases)()


@family(12, 21)
def quantizers(g, turn):
    shape = g.shape(2, 4)
    element = nth(turn, [np.uint8, np.int8])
    count = g.pick((), (shape[1],))
    scale = np.float32(2.0) ** g.random.integers(-7, -4, count).astype(np.float32)
    zero = g.random.integers(0, 100, count).astype(element)
    levels = g.QuantizeLinear(g.tensor(shape), scale, zero)
    return levels if turn % 3 == 0 else g.DequantizeLinear(levels, 2 * scale, zero)


@family(24)
def recurrent(g, turn):
    kind, gates = nth(turn, [("LSTM", 4), ("GRU", 3)])
    direction = nth(turn // 2, ["forward", "reverse", "bidirectional"])
    ways, steps, batch = 1 + (direction == "bidirectional"), g.between(1, 6), g.pick(1, 1, 2)
    features, hidden = g.pick(1, 3, 8), g.pick(1, 4, 5, 8)
    weights = [g.floats(ways, gates * hidden, size) / 2 for size in (features, hidden)]
    bias = g.pick("", g.floats(ways, 2 * gates * hidden))
    lengths = g.pick("", np.full(batch, steps, np.int32))
    states = [
        g.pick(lambda *_: "", g.floats, lambda *x: g.input(x))(ways, batch, hidden)
        for _ in range(gates - 2)
    ]
    names = [f"{turn}.{name}" for name in ("y", "h", "c")][: g.between(1, gates - 1)]
    if len(names) > 1 and g.between(0, 2) == 0:
        names[0] = ""
    attributes = {"linear_before_reset": 1} if kind == "GRU" else {}
    x = g.tensor([steps, batch, features])
    g.op(
        kind,
        x,
        *weights,
        bias,
        lengths,
        *states,
        outputs=names,
        hidden_size=hidden,
        direction=direction,
        **attributes,
    )
    return list(filter(None, names))


@family(36)
def grid_sample(g, turn):
    mode = nth(turn, ["linear", "nearest", "cubic"])
    padding = nth(turn // 3, ["zeros", "border", "reflection"])
    batch, axes = g.pick(1, 1, 2), 2 if mode == "cubic" else g.pick(2, 2, 3)
    x = g.tensor([batch, g.pick(1, 3, 4, 16), *(g.between(4, 7) for _ in range(axes))])
    shape = [batch, *(g.pick(2, 3, 4, 8) for _ in range(axes)), axes]
    grid = g.input(shape, values=g.floats(*shape) * np.float32(g.pick(0.6, 3)))
    return g.GridSample(x, grid, mode=mode, padding_mode=padding, align_corners=turn // 9 % 2)


def check_family(make, count, opset, seed, folder):
    g = Graph(make.__name__ + seed, opset)
    outputs = []
    for turn in range(count):
        made = make(g, turn)
        outputs += [made] if isinstance(made, str) else made
    converted(g, folder, *outputs)


@pytest.mark.parametrize(("make", "count", "opset"), FAMILIES)
def test_random_cases(make, count, opset, tmp_path):
    check_family(make, count, opset, "", tmp_path)


@pytest.mark.full
@pytest.mark.parametrize(("make", "count", "opset"), FAMILIES)
def test_more_random_cases(make, count, opset, tmp_path):
    check_family(make, 3 * count, opset, "more", tmp_path)
