"""Seeded random networks, against ONNX Runtime with its optimizer off."""

import random

import numpy as np
import pytest

import ferry
from provider_support import GraphBuilder, decibels, reference, regions, session, use_isa


class RandomNetwork(GraphBuilder):
    """Grows a graph from one input. `channels` and `grid` say which values can be combined."""

    def __init__(self, seed):
        super().__init__(seed)
        self.random = random.Random(seed)
        self.axes = 1 if seed % 7 == 0 else 2
        self.channels = {"x": self.random.choice([1, 3, 4, 8, 20])}
        self.grid = {"x": "x"}

        steps = [self.conv] * 4 + [self.residual, self.concat] * 2
        steps += [self.pool, self.activation, self.gate, self.normalize, self.arithmetic]
        steps += [self.excite, self.dense_block, self.foreign, self.slice]
        last = self.conv("x")
        for _ in range(self.random.randint(2, 10)):
            source = last if self.random.random() < 0.8 else self.random.choice(list(self.grid))
            last = self.random.choice(steps)(source)
        read = {name for node in self.nodes for name in node.input}
        outputs = [
            name for name in list(self.grid)[1:] if name not in read or self.random.random() < 0.1
        ]
        outputs.append(self.head(last))
        shape = ["n", self.channels["x"], *["h", "w"][-self.axes :]]
        self.model = self.build({"x": shape}, outputs)

    def add(self, op, inputs, like, channels=None, resized=False, **attributes):
        name = self.emit(op, *inputs, **attributes)
        self.channels[name] = channels or self.channels[like]
        self.grid[name] = name if resized else self.grid[like]
        return name

    def per_axis(self, *choices):
        return [self.random.choice(choices) for _ in range(self.axes)]

    def conv(self, x, outputs=None, same_size=False):
        inputs = self.channels[x]
        groups = self.random.choice([1, 1, 1, 2, 4, inputs])
        if inputs % groups or (outputs or groups) % groups:
            groups = 1
        widths = [1, 1, 2] if groups == inputs > 1 else [1, 5, 8, 16, 24, 32, 72 // groups]
        outputs = outputs or groups * self.random.choice(widths)
        kernel = self.random.choice(
            [[1] * self.axes, [3] * self.axes, self.per_axis(1, 2, 3, 5, 7)]
        )
        dilations = self.per_axis(1, 1, 1, 1, 1, 2)
        strides = [1] * self.axes if same_size else self.per_axis(1, 1, 1, 2, 3)
        totals = [(k - 1) * d for k, d in zip(kernel, dilations, strict=True)]
        before = [self.random.choice([t // 2, t // 2, self.random.randint(0, t)]) for t in totals]
        padding = {"pads": before + [t - b for t, b in zip(totals, before, strict=True)]}
        if max(dilations) == 1 and self.random.random() < 0.2:
            padding = {"auto_pad": self.random.choice(["SAME_UPPER", "SAME_LOWER"])}
        scale = (inputs // groups * np.prod(kernel)) ** -0.5
        operands = [x, self.weight(outputs, inputs // groups, *kernel, scale=scale)]
        operands += [self.weight(outputs)] * self.random.randint(0, 1)
        attributes = {"group": groups, "strides": strides, "dilations": dilations, **padding}
        return self.add("Conv", operands, x, outputs, max(strides) > 1, **attributes)

    def pool(self, x):
        kernel = self.per_axis(2, 3)
        attributes = {"kernel_shape": kernel, "strides": self.per_axis(1, 2)}
        if self.random.random() < 0.3:
            attributes["auto_pad"] = self.random.choice(["SAME_UPPER", "SAME_LOWER"])
        else:
            attributes["pads"] = [k - 2 for k in kernel] + [1] * self.axes
            attributes["ceil_mode"] = self.random.randint(0, 1)
        if self.random.random() < 0.5:
            return self.add("MaxPool", [x], x, resized=True, **attributes)
        attributes["count_include_pad"] = self.random.randint(0, 1)
        return self.add("AveragePool", [x], x, resized=True, **attributes)

    def activation(self, x):
        op = self.random.choice(
            ["Relu", "Relu", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish"]
        )
        bounds = [self.constant(np.float32(-0.5)), self.constant(np.float32(1.5))]
        return self.add(op, [x, *bounds] if op == "Clip" else [x], x)

    def gate(self, x):
        gate = self.add(self.random.choice(["Sigmoid", "HardSigmoid", "Tanh"]), [x], x)
        return self.add("Mul", self.random.sample([x, gate], 2), x)

    def normalize(self, x):
        statistics = [self.weight(self.channels[x], mean=1, scale=0.1) for _ in range(4)]
        return self.add("BatchNormalization", [x, *statistics], x)

    def arithmetic(self, x):
        shape = self.random.choice([[], [self.channels[x]] + [1] * self.axes])
        weight = self.weight(*shape, mean=1, scale=0.1)
        op = self.random.choice(["Add", "Sub", "Mul", "Div", "PRelu"])
        swapped = op in ("Add", "Sub", "Mul") and self.random.random() < 0.5
        return self.add(op, [weight, x] if swapped else [x, weight], x)

    def sibling(self, x):
        return self.random.choice([name for name in self.grid if self.grid[name] == self.grid[x]])

    def residual(self, x):
        skip = self.sibling(x)
        branch = self.conv(x, self.channels[skip], same_size=True)
        total = self.add("Add", self.random.sample([skip, branch], 2), skip)
        return self.activation(total) if self.random.random() < 0.6 else total

    def join(self, parts):
        channels = sum(self.channels[part] for part in parts)
        return self.add("Concat", parts, parts[0], channels, axis=1)

    def concat(self, x):
        parts = [x, self.conv(x, same_size=True), self.sibling(x)]
        return self.join(self.random.sample(parts, self.random.randint(1, 3)))

    def dense_block(self, x):
        parts = [x]
        for _ in range(3):
            normalized = self.activation(self.normalize(self.join(parts)))
            parts.append(self.conv(normalized, self.random.choice([12, 16, 16]), same_size=True))
        return self.join(parts)

    def excite(self, x):
        if self.random.random() < 0.5:
            weights = self.conv(
                self.add("GlobalAveragePool", [x], x, resized=True), self.channels[x]
            )
        else:
            weights = self.conv(x, 1, same_size=True)
        return self.add("Mul", [x, self.add("Sigmoid", [weights], weights)], x)

    def slice(self, x):
        count = self.channels[x]
        begin, end = sorted(self.random.sample(range(count + 1), 2))
        stated = [self.random.choice([begin, begin - count]), end if end < count else 2**63 - 1, 1]
        return self.add(
            "Slice", [x, *(self.constant(np.array([n])) for n in stated)], x, end - begin
        )

    def foreign(self, x):
        return self.add("Add", [x, self.add("Softsign", [x], x)], x)

    def head(self, x):
        channels = self.channels[x]
        axes = self.constant(np.arange(-self.axes, 0))
        pooled = self.emit("ReduceMean", x, axes, keepdims=self.random.randint(0, 1))
        if self.random.random() < 0.5:
            flat = self.emit("Flatten", pooled)
        else:
            flat = self.emit("Reshape", pooled, self.constant(np.array([-1, channels])))
        transposed = self.random.randint(0, 1)
        weight = self.weight(*((10, channels) if transposed else (channels, 10)))
        return self.emit("Gemm", flat, weight, self.weight(10), transB=transposed, alpha=0.5)

    def feeds(self):
        shape = [self.random.randint(1, 3), self.channels["x"]]
        shape += [self.random.randint(1, 30) for _ in range(self.axes)]
        return {"x": self.numbers.standard_normal(shape, np.float32)}


def check(seed):
    network = RandomNetwork(seed)
    expected = reference(network.model)
    claim = "all" if seed % 4 else "faster"
    ours = session(network.model, optimize=False, threads=1 + seed % 5, options={"claim": claim})
    assert claim == "faster" or regions(ours)
    # As users run it, behind ONNX Runtime's optimizer.
    shipped = ferry.Model(network.model.SerializeToString(), provider="ferry", threads=1 + seed % 3)
    for _ in range(3):
        feeds = network.feeds()
        for outputs in (ours.run(None, feeds), shipped.run(feeds).values()):
            for wanted, actual in zip(expected.run(None, feeds), outputs, strict=True):
                assert decibels(wanted, actual) > 90, f"seed {seed}, input {feeds['x'].shape}"
    return claim == "faster" and bool(regions(ours))


@pytest.mark.parametrize(
    "seeds", [range(300), pytest.param(range(300, 1500), marks=pytest.mark.full)], ids=str
)
@pytest.mark.parametrize(("turn", "isa"), list(enumerate(["avx512", "avx2", "sse2"])))
def test_random_networks(seeds, turn, isa, monkeypatch):
    use_isa(monkeypatch, isa)
    taken_as_faster = sum(map(check, seeds[turn::3]))
    assert taken_as_faster > len(seeds) / 24  # Half of those that ask for "faster".
