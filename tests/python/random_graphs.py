"""Seeded random graphs, rich in the patterns that rules look for and in their near misses."""

import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# The sizes of the dynamic axes in two runs. A shape is kept for both, so that a step can tell a
# fixed axis from a dynamic one.
SIZES = [{"batch": 2, "height": 6, "width": 9}, {"batch": 3, "height": 7, "width": 4}]
END = 2**63 - 1


@dataclass(frozen=True)
class Value:
    name: str
    axes: tuple[tuple[int, int], ...]

    @property
    def rank(self):
        return len(self.axes)

    def fixed(self, axis):
        """The size of an axis, or 0 if it is free."""
        first, second = self.axes[axis]
        return first if first == second else 0


def times(axes):
    return tuple(int(np.prod([axis[run] for axis in axes])) for run in (0, 1))


def replaced(axes, axis, sizes):
    return (*axes[:axis], sizes, *axes[axis + 1 :])


class Builder:
    """Each step takes a value and gives a new one, or None if it does not apply."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.random.choice([11, 13, 17, 18, 21])
        self.nodes, self.initializers, self.values, self.weights = [], [], [], {}
        self.count = 0

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def node(self, op, *inputs, **attributes):
        self.count += 1
        names = [each.name if isinstance(each, Value) else each for each in inputs]
        self.nodes.append(helper.make_node(op, names, [f"v{self.count}"], **attributes))
        return f"v{self.count}"

    def constant(self, array):
        if self.chance(0.3):
            return self.node("Constant", value=numpy_helper.from_array(np.asarray(array)))
        self.count += 1
        self.initializers.append(numpy_helper.from_array(np.asarray(array), f"k{self.count}"))
        return f"k{self.count}"

    def ints(self, *numbers):
        return self.constant(np.array(numbers, np.int64))

    def weight(self, *shape):
        """Now and then one that another node has too."""
        if shape not in self.weights or self.chance(0.7):
            array = self.numbers.uniform(0.2, 1, shape) * self.numbers.choice([-1, 1], shape)
            self.count += 1
            self.weights[shape] = f"w{self.count}"
            self.initializers.append(numpy_helper.from_array(np.float32(array), f"w{self.count}"))
        return self.weights[shape]

    def with_axes(self, op, x, axes, since, **attributes):
        if self.opset >= since:
            return self.node(op, x, self.ints(*axes), **attributes)
        return self.node(op, x, axes=axes, **attributes)

    def axis(self, rank):
        """An axis, and how a model might write it."""
        axis = self.random.randrange(rank)
        return axis, axis - rank if self.chance() else axis

    def size_of(self, x, axis):
        """As exporters compute it."""
        shape = self.node("Shape", x)
        if self.chance(0.3):
            return self.node("Slice", shape, self.ints(axis), self.ints(axis + 1))
        size = self.node("Gather", shape, self.constant(np.int64(axis - x.rank * self.chance())))
        return self.with_axes("Unsqueeze", size, [0], 13)

    def step_unary(self, x):
        op = self.random.choice(["Relu", "Tanh", "Neg", "Abs", "Identity", "Dropout", "Sigmoid"])
        return self.node(op, x), x.axes

    def step_arithmetic(self, x):
        op = self.random.choice(["Add", "Sub", "Mul", "Div"])
        kept = self.random.choice([[], [1], [x.rank - 1], range(x.rank)])
        shape = [max(x.fixed(i), 1) if i in kept else 1 for i in range(x.rank)]
        while shape and shape[0] == 1 and self.chance(0.7):
            shape.pop(0)
        axes = x.axes
        if x.rank < 5 and len(shape) == x.rank and self.chance(0.3):
            shape.insert(0, self.random.choice([1, 2]))
            axes = ((shape[0], shape[0]), *axes)
        other = self.weight(*shape)
        if self.chance(0.3):
            other = self.constant(np.full(shape, op in ("Mul", "Div"), np.float32))
        inputs = (other, x) if op != "Div" and self.chance(0.3) else (x, other)
        return self.node(op, *inputs), axes

    def step_join(self, x):
        other = self.random.choice([each for each in self.values if each.axes == x.axes])
        return self.node(self.random.choice(["Add", "Sub", "Max"]), x, other), x.axes

    def step_where(self, x):
        shape = [max(x.fixed(-1), 1)] if self.chance() else []
        condition = self.numbers.random(shape) < self.random.choice([0, 0.5, 1])
        return self.node("Where", self.constant(condition), x, self.node("Neg", x)), x.axes

    def step_cast(self, x):
        to = self.random.choice([TensorProto.FLOAT, TensorProto.DOUBLE])
        return self.node("Cast", self.node("Cast", x, to=to), to=TensorProto.FLOAT), x.axes

    def step_transpose(self, x):
        if self.chance(0.2):
            return self.node("Transpose", x), x.axes[::-1]
        perm = self.random.sample(range(x.rank), x.rank)
        return self.node("Transpose", x, perm=perm), tuple(x.axes[i] for i in perm)

    def step_unsqueeze(self, x):
        axis, written = self.axis(x.rank + 1)
        axes = (*x.axes[:axis], (1, 1), *x.axes[axis:])
        return self.with_axes("Unsqueeze", x, [written], 13), axes

    def step_squeeze(self, x):
        ones = [i for i in range(x.rank) if x.fixed(i) == 1 and self.chance(0.8)]
        if not ones or len(ones) == x.rank:
            return None
        axes = tuple(size for i, size in enumerate(x.axes) if i not in ones)
        return self.with_axes("Squeeze", x, ones, 13), axes

    def step_flatten(self, x):
        axis, written = self.axis(x.rank)
        return self.node("Flatten", x, axis=written), (times(x.axes[:axis]), times(x.axes[axis:]))

    def step_reshape(self, x):
        """To the shape of any value of as many elements, in one of the ways to say so."""
        like = self.random.choice([v for v in self.values if times(v.axes) == times(x.axes)])
        if self.chance(0.2):
            return self.node("Reshape", x, self.node("Shape", like)), like.axes
        inferred = self.random.randrange(2 * like.rank)
        parts = []
        for i, sizes in enumerate(like.axes):
            if i == inferred:
                parts.append(self.ints(-1))
            elif i < x.rank and x.axes[i] == sizes and self.chance():
                parts.append(self.ints(0))
            elif like.fixed(i) and self.chance():
                parts.append(self.ints(like.fixed(i)))
            else:
                parts.append(self.size_of(like, i))
        return self.node("Reshape", x, self.node("Concat", *parts, axis=0)), like.axes

    def step_merge_axes(self, x):
        if x.rank < 2:
            return None
        at = self.random.randrange(x.rank - 1)
        parts = [self.size_of(x, i) for i in range(x.rank)]
        parts[at : at + 2] = [self.node("Mul", *parts[at : at + 2])]
        axes = (*x.axes[:at], times(x.axes[at : at + 2]), *x.axes[at + 2 :])
        return self.node("Reshape", x, self.node("Concat", *parts, axis=0)), axes

    def step_expand(self, x):
        sizes = [2 if x.fixed(i) == 1 and self.chance() else 1 for i in range(x.rank)]
        axes = tuple((2, 2) if size == 2 else x.axes[i] for i, size in enumerate(sizes))
        return self.node(self.random.choice(["Expand", "Tile"]), x, self.ints(*sizes)), axes

    def step_slice(self, x):
        axis, written = self.axis(x.rank)
        start, end, step = self.random.choice(
            [(0, END, 1), (1, END, 1), (0, -1, 1), (0, 4, 1), (-3, 100, 1), (1, 3, 1), (0, END, 2),
             (-1, -END, -1), (-2, 0, -2)]
        )  # fmt: skip
        sizes = tuple(len(range(size)[start:end:step]) for size in x.axes[axis])
        if min(sizes) == 0:
            return None
        inputs = [self.ints(number) for number in (start, end, written, step)]
        return self.node("Slice", x, *inputs), replaced(x.axes, axis, sizes)

    def step_halves(self, x):
        """torch.chunk, and the halves put together again in either order."""
        axis, written = self.axis(x.rank)
        if min(x.axes[axis]) < 2:
            return None
        middle = self.node("Div", self.size_of(x, axis), self.ints(2))
        bounds = [(self.ints(0), middle), (middle, self.ints(END))]
        halves = [self.node("Slice", x, *each, self.ints(written)) for each in bounds]
        return self.node("Concat", *self.random.sample(halves, 2), axis=written), x.axes

    def step_concat(self, x):
        axis, written = self.axis(x.rank)
        like = [each for each in self.values if each.axes == x.axes]
        inputs = [x, *self.random.choices(like, k=self.random.randrange(3))]
        sizes = tuple(size * len(inputs) for size in x.axes[axis])
        return self.node("Concat", *inputs, axis=written), replaced(x.axes, axis, sizes)

    def step_gather(self, x):
        axis, written = self.axis(x.rank)
        index = self.random.choice([0, -1])
        if x.rank > 1 and self.chance():
            name = self.node("Gather", x, self.constant(np.int64(index)), axis=written)
            return name, (*x.axes[:axis], *x.axes[axis + 1 :])
        name = self.node("Gather", x, self.ints(index), axis=written)
        return name, replaced(x.axes, axis, (1, 1))

    def step_reduce(self, x):
        axis, written = self.axis(x.rank)
        keeps = x.rank == 1 or self.chance()
        op = self.random.choice(["ReduceMean", "ReduceMax"])
        axes = (*x.axes[:axis], *[(1, 1)] * keeps, *x.axes[axis + 1 :])
        return self.with_axes(op, x, [written], 18, keepdims=int(keeps)), axes

    def step_pad(self, x):
        padded = range(2 if self.chance(0.8) else 0, x.rank)
        pads = [self.random.randrange(2) * (i % x.rank in padded) for i in range(2 * x.rank)]
        value = [self.constant(np.float32(self.random.choice([0, 1])))] * self.chance(0.3)
        mode = "edge" if self.chance(0.2) else "constant"
        axes = tuple(
            tuple(size + pads[i] + pads[i + x.rank] for size in x.axes[i]) for i in range(x.rank)
        )
        return self.node("Pad", x, self.ints(*pads), *value, mode=mode), axes

    def window(self, x, may_ceil):
        """Attributes for a convolution or a pool, and the spatial axes that result."""
        kernel = self.random.randint(1, min(3, *map(min, x.axes[2:])))
        stride, count = self.random.choice([1, 1, 2]), x.rank - 2
        attributes = {"kernel_shape": [kernel] * count, "strides": [stride] * count}
        if kernel >= stride and self.chance(0.2):
            axes = tuple(tuple(-(-size // stride) for size in sizes) for sizes in x.axes[2:])
            return attributes | {"auto_pad": "SAME_UPPER"}, axes
        pad = self.random.randrange(min(kernel, 2))
        ceils = may_ceil and kernel == 3 and self.chance(0.3)
        extra = 2 * pad - kernel + (stride - 1) * ceils
        axes = tuple(tuple((size + extra) // stride + 1 for size in sizes) for sizes in x.axes[2:])
        return attributes | {"pads": [pad] * 2 * count} | ({"ceil_mode": 1} if ceils else {}), axes

    def step_conv(self, x):
        if x.rank not in (3, 4) or not 0 < x.fixed(1) <= 16:
            return None
        group = self.random.choice([1, x.fixed(1)])
        each = self.random.choice([1, 2] if group > 1 else [2, 3])
        bias = [self.weight(group * each)] * self.chance()
        attributes, axes = self.window(x, may_ceil=False)
        op, weight = "Conv", (group * each, x.fixed(1) // group, *attributes["kernel_shape"])
        if self.chance(0.3):
            op, weight = "ConvTranspose", (x.fixed(1), each, *[2] * (x.rank - 2))
            attributes, axes = {}, tuple((a + 1, b + 1) for a, b in x.axes[2:])
        name = self.node(op, x, self.weight(*weight), *bias, group=group, **attributes)
        return name, (x.axes[0], (group * each,) * 2, *axes)

    def step_pool(self, x):
        if x.rank not in (3, 4):
            return None
        attributes, axes = self.window(x, may_ceil=True)
        op = self.random.choice(["MaxPool", "AveragePool"])
        if op == "AveragePool":
            attributes["count_include_pad"] = int(self.chance())
        return self.node(op, x, **attributes), (*x.axes[:2], *axes)

    def step_batch_norm(self, x):
        if x.rank < 2 or not x.fixed(1):
            return None
        weights = [self.weight(x.fixed(1)) for _ in range(3)]
        variance = self.constant(np.float32(self.numbers.uniform(0.1, 2, x.fixed(1))))
        return self.node("BatchNormalization", x, *weights, variance, epsilon=0.01), x.axes

    def step_matmul(self, x):
        if not 0 < x.fixed(-1) <= 64:
            return None
        width = self.random.choice([1, 3])
        axes = (*x.axes[:-1], (width, width))
        if x.rank != 2 or self.chance():
            return self.node("MatMul", x, self.weight(x.fixed(-1), width)), axes
        flips = self.chance()
        weight = self.weight(*(x.fixed(-1), width)[:: -1 if flips else 1])
        bias = [self.weight(*self.random.choice([(width,), (1, width), ()]))] * self.chance()
        alpha, beta = self.random.choices([1.0, 0.5], k=2)
        return self.node("Gemm", x, weight, *bias, transB=int(flips), alpha=alpha, beta=beta), axes

    def step_if(self, x):
        """On a constant or on a size, with branches that read outer values."""
        condition = self.constant(np.array(self.chance()))
        if self.chance():
            size = self.size_of(x, self.random.randrange(x.rank))
            condition = self.node("Greater", size, self.ints(self.random.choice([0, 2, 6])))
        # ONNX Runtime drops a needless Cast even if a branch reads it, and then fails.
        if any(node.op_type == "Cast" and node.output == [x.name] for node in self.nodes):
            x = Value(self.node("Neg", x), x.axes)
        outer, branches = self.nodes, {}
        for branch in ("then_branch", "else_branch"):
            self.nodes = []
            result = self.random.choice([self.step_unary, self.step_join, self.step_cast])(x)[0]
            output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
            branches[branch] = helper.make_graph(self.nodes, branch, [], [output])
        self.nodes = outer
        return self.node("If", condition, **branches), x.axes


STEPS = sorted(name.removeprefix("step_") for name in vars(Builder) if name.startswith("step_"))
LIKELY_NEXT = {
    "pad": ["conv", "pool", "pad"],
    "conv": ["batch_norm", "arithmetic"],
    "batch_norm": ["arithmetic", "conv"],
    "matmul": ["arithmetic", "batch_norm"],
    "flatten": ["matmul", "reshape"],
    "merge_axes": ["reshape", "matmul"],
    "unsqueeze": ["squeeze", "unsqueeze", "transpose"],
    "reduce": ["squeeze", "unsqueeze"],
    "transpose": ["transpose", "matmul", "merge_axes"],
    "": ["pad", "conv", "transpose", "flatten"],
}


def random_graph(seed):
    """A model, and inputs at two sizes of its dynamic axes."""
    builder = Builder(seed)
    choose = builder.random.choice
    declared = [
        name if builder.chance() else choose([1, 4, 5]) for name in ("batch", "height", "width")
    ]
    declared.insert(1, choose([1, 2, 4]))
    x = Value("x", tuple(tuple(sizes.get(axis, axis) for sizes in SIZES) for axis in declared))
    builder.values.append(x)
    last, step = x, ""
    for _ in range(builder.random.randint(4, 16)):
        source = last if builder.chance(0.85) else choose(builder.values)
        step = choose(LIKELY_NEXT.get(step, [step]) if builder.chance() else STEPS)
        made = getattr(builder, f"step_{step}")(source)
        if made and len(made[1]) <= 5 and max(times(made[1])) < 20_000:
            last = Value(*made)
            builder.values.append(last)

    outputs = dict.fromkeys([last, *builder.random.choices(builder.values, k=choose([0, 0, 2]))])
    graph = helper.make_graph(
        builder.nodes,
        f"seed {seed}",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, declared)],
        [
            helper.make_tensor_value_info(v.name, TensorProto.FLOAT, [None] * v.rank)
            for v in outputs
        ],
        builder.initializers,
    )
    opsets = [helper.make_opsetid("", builder.opset)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    onnx.checker.check_model(model)
    shapes = zip(*x.axes, strict=True)
    return model, [{"x": builder.numbers.standard_normal(shape, np.float32)} for shape in shapes]
