// Planning and threads. tests/python/test_provider_*.py hold the answers to ONNX Runtime's.
#include "cpu/engine.h"

#include <numeric>
#include <thread>

#include "cpu/plan/partition.h"
#include "harness.h"
#include "ir/builder.h"
#include "os/cpu_info.h"

namespace {
thread_local std::size_t allocations = 0;
}  // namespace

// NOLINTBEGIN(*-no-malloc, *-owning-memory)
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}
// NOLINTEND(*-no-malloc, *-owning-memory)

namespace ferry::cpu {
namespace {

using Regions = std::vector<std::vector<int>>;

std::vector<float> noise(const Integers& shape) {
  std::mt19937 random(shape.back());
  std::vector<float> values(std::reduce(shape.begin(), shape.end(), 1L, std::multiplies()));
  for (float& value : values) value = std::uniform_real_distribution(-0.1F, 0.1F)(random);
  return values;
}

/// A graph with one input of rank 4.
struct Builder {
  ir::Module module;
  ir::Graph& graph = module.graph();
  ir::Value* input = &ir::Builder::add_input(graph, "x", ElementType::float32, Shape(4, -1));

  ir::Value* node(const std::string& op, const std::vector<ir::Value*>& inputs,
                  std::vector<ir::Attribute> attributes = {}) {
    ir::Value& result =
        ir::Builder::append(graph, {op, "", op + std::to_string(module.value_id_limit())}, inputs,
                            std::move(attributes));
    ir::Builder::set_facts(result, {ElementType::float32, ir::Dims(4)});
    return &result;
  }

  ir::Value* conv(ir::Value* from, std::int64_t inputs, std::int64_t outputs, std::int64_t kernel) {
    Tensor weights(ElementType::float32, {outputs, inputs, kernel, kernel});
    std::ranges::copy(noise(weights.shape()), weights.values<float>().begin());
    return node("Conv", {from, &ir::Builder::add_constant(graph, "w", weights)},
                {{"pads", Integers(4, kernel / 2)}});
  }

  /// A stem, a residual block, a gate, and three densely joined layers.
  ir::Module network() {
    ir::Value* stem = node("Relu", {conv(input, 3, 32, 3)});
    ir::Value* block = node("Relu", {node("Add", {stem, conv(stem, 32, 32, 3)})});
    ir::Value* wide = conv(block, 32, 80, 1);
    std::vector<ir::Value*> features{node("Mul", {wide, node("Sigmoid", {wide})})};
    for (int i = 0; i < 3; ++i) {
      features.push_back(conv(node("Concat", features), 80 + 16 * i, 16, 3));
    }
    ir::Builder::add_output(*node("Concat", features));
    return std::move(module);
  }
};

class ThreadHost : public Host {
 public:
  ThreadHost(const Integers& shape, int threads)
      : shape_(shape), input_(noise(shape)), threads_(threads) {}

  Input input(std::size_t /*index*/) override { return {input_.data(), shape_}; }

  void* output(std::size_t /*index*/, std::span<const std::int64_t> shape) override {
    result.assign(std::reduce(shape.begin(), shape.end(), 1L, std::multiplies()), NAN);
    return result.data();
  }

  void parallel_for(std::size_t count, void (*work)(void*, std::size_t), void* argument) override {
    std::atomic<std::size_t> next = 0;
    std::vector<std::jthread> pool(threads_);
    for (std::jthread& thread : pool) {
      thread = std::jthread([&] {
        for (std::size_t i = next++; i < count; i = next++) work(argument, i);
      });
    }
  }

  std::vector<float> result;

 private:
  Integers shape_;
  std::vector<float> input_;
  int threads_;
};

class Engines : public testing::TestWithParam<Isa> {
 protected:
  static std::vector<float> run_alone(const Integers& shape, int told, int lent) {
    Engine engine({.cpu = cpu_with(GetParam()), .threads = told});
    ThreadHost host(shape, lent);
    engine.run(engine.add_region("net", Builder().network()), host);
    return host.result;
  }
};
INSTANTIATE_TEST_SUITE_P(Each, Engines, testing::ValuesIn(supported_isas()), name_of);

TEST_P(Engines, ThreadsDoNotChangeOneBit) {
  const Integers shape{2, 3, 21, 30};
  const std::vector<float> expected = run_alone(shape, 1, 1);
  ASSERT_EQ(expected.size(), 2U * 128 * 21 * 30);
  for (const auto& [told, lent] : {std::pair(2, 2), {7, 7}, {16, 1}, {64, 2}, {0, 3}}) {
    EXPECT_EQ(run_alone(shape, told, lent), expected) << told << " told, " << lent << " lent";
  }
}

TEST_P(Engines, ConcurrentRunsOfChangingSizesKeepApart) {
  Engine engine({.cpu = cpu_with(GetParam()), .threads = 2});
  const Engine::Region& region = engine.add_region("net", Builder().network());
  std::vector<std::jthread> callers;
  for (std::int64_t caller = 1; caller <= 3; ++caller) {
    callers.emplace_back([&, caller] {
      for (std::int64_t round = 0; round < 14; ++round) {
        const Integers shape{1, 3, 3 * caller, 1 + round * 5 % 12};
        ThreadHost host(shape, 2);
        engine.run(region, host);
        EXPECT_EQ(host.result, run_alone(shape, 1, 1));
      }
    });
  }
}

TEST_P(Engines, CallersShareABlueprint) {
  Engine engine({.cpu = cpu_with(GetParam())});
  const Engine::Region& region = engine.add_region("net", Builder().network());
  std::array<Workspace, 2> workspaces;
  const auto plan_in = [&](Workspace& workspace) -> const Plan& {
    workspace.key() = {{4, 1, 3, 8, 8}, 4};
    return workspace.plan_for(region.network, *region.blueprints, engine.machine());
  };
  EXPECT_EQ(plan_in(workspaces[0]).blueprint, plan_in(workspaces[1]).blueprint);
}

TEST_P(Engines, FusesEpiloguesAndCopiesNothingForConcats) {
  Engine engine({.cpu = cpu_with(GetParam()), .threads = 1, .profile = true});
  ThreadHost host({1, 3, 8, 8}, 1);
  engine.run(engine.add_region("net", Builder().network()), host);
  std::vector<std::string> ops;
  for (const LayerProfile& layer : engine.profile()) ops.push_back(layer.op);
  EXPECT_EQ(ops, (std::vector<std::string>{"input", "Conv+Relu", "Conv+Add+Relu",
                                           "Conv+Sigmoid+Mul", "Conv", "Conv", "Conv", "output"}));
}

TEST_P(Engines, ARepeatedRunAllocatesNothing) {
  struct InlineHost : ThreadHost {
    using ThreadHost::ThreadHost;
    void parallel_for(std::size_t /*count*/, void (*work)(void*, std::size_t),
                      void* argument) override {
      work(argument, 0);
    }
  };
  Engine engine({.cpu = cpu_with(GetParam()), .threads = 1});
  const Engine::Region& region = engine.add_region("net", Builder().network());
  InlineHost host({1, 3, 90, 100}, 1);
  const std::size_t at_first = allocations;
  engine.run(region, host);
  const std::size_t after_one = allocations;
  engine.run(region, host);
  EXPECT_EQ(allocations, after_one);
  EXPECT_GT(after_one, at_first);
}

TEST_P(Engines, PlansForTheCpuThatItIsGiven) {
  const auto kernels_with = [](std::size_t l2_bytes) {
    Engine engine({.cpu = {GetParam(), l2_bytes}, .threads = 1, .profile = true});
    Builder builder;
    ir::Builder::add_output(*builder.conv(builder.conv(builder.input, 16, 64, 1), 64, 16, 1));
    ThreadHost host({1, 16, 64, 64}, 1);
    engine.run(engine.add_region("net", std::move(builder.module)), host);
    std::vector<std::string> kernels;
    for (const LayerProfile& layer : engine.profile()) kernels.push_back(layer.kernel);
    return kernels;
  };
  // The tensor between the two layers takes 1 MiB.
  EXPECT_EQ(std::ranges::count(kernels_with(256 << 10), "bands"), 1);
  EXPECT_EQ(std::ranges::count(kernels_with(64 << 20), "bands"), 0);
}

TEST(Partition, NoPathLeavesARegionAndReturns) {
  Builder builder;
  ir::Value* first = builder.conv(builder.input, 8, 8, 3);
  ir::Value* foreign = builder.node("Softmax", {first});
  builder.conv(builder.node("Add", {first, foreign}), 8, 8, 3);
  EXPECT_EQ(find_regions(builder.module, Claim::all).regions, (Regions{{0}, {2, 3}}));
}

TEST(Partition, LeavesTheWholeOfAPatternThatItCannotFinish) {
  Builder builder;
  ir::Value* x = builder.conv(builder.input, 8, 8, 3);
  ir::Value* gate = builder.node("Erf", {builder.node("Tanh", {x})});
  builder.conv(builder.node("Relu", {builder.node("Mul", {x, gate})}), 8, 8, 3);
  EXPECT_EQ(find_regions(builder.module, Claim::faster).regions, (Regions{{0}, {5}}));
}

TEST(Partition, JustTheNodesThatAreLeftHaveAReason) {
  Builder builder;
  ir::Value* x = builder.conv(builder.node("Relu", {builder.input}), 8, 8, 3);
  builder.conv(builder.node("Softmax", {x}), 8, 8, 1);
  const std::vector<std::string> expected = {
      "it is light, and follows no convolution or GEMM that ferry takes", "",
      "ferry has no kernel for this operator",
      "its region has too little work to repay copying tensors in and out"};
  EXPECT_EQ(find_regions(builder.module, Claim::faster).reasons, expected);
}

TEST(Partition, LeavesWhatWouldNotRepayConvertingItsLayout) {
  Builder builder;
  ir::Value* scaled = builder.node("Relu", {builder.input});
  builder.node("Relu", {builder.conv(scaled, 8, 8, 1)});
  EXPECT_EQ(find_regions(builder.module, Claim::faster).regions, Regions{});
  EXPECT_EQ(find_regions(builder.module, Claim::all).regions, (Regions{{0, 1, 2}}));
}

}  // namespace
}  // namespace ferry::cpu
