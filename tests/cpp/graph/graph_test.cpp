#include "ir/graph.h"

#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <random>

#include "analysis/onnx/standard.h"
#include "analysis/read.h"
#include "analysis/shapes.h"
#include "fuzz.h"
#include "ir/onnx/io.h"
#include "ir/rewriter.h"
#include "passes/simplify/driver.h"

namespace ferry::ir {
namespace {

std::vector<testing::FuzzInput> sample_models() {
  std::vector<testing::FuzzInput> models;
  for (const auto& folder : std::filesystem::directory_iterator(FERRY_TEST_DATA "/simplify")) {
    if (folder.is_directory()) models.push_back(read_file(folder.path() / "model.onnx"));
  }
  models.push_back(read_file(FERRY_TEST_DATA "/graph/every-feature.onnx"));
  std::ranges::sort(models);
  return models;
}

Dim size(std::uint64_t id) { return Dim::symbol(id, "s", Dim::Range::non_negative); }

TEST(Dim, KnowsEqualSizesInDifferentForms) {
  const Dim h = size(0);
  const Dim w = size(1);
  EXPECT_EQ(floor_divide(floor_divide(h, 2), 4), floor_divide(h, 8));
  EXPECT_EQ(floor_divide(h + 2 - 3, 2) + 1, ceil_divide(h, 2));
  EXPECT_EQ(floor_divide((h + 1) * (w + 2) * 6, (w + 2) * 3), h * 2 + 2);
  EXPECT_EQ(broadcast(broadcast(h, w), h), broadcast(w, h));
  EXPECT_EQ(minimum(h + 1, h), h);
  EXPECT_NE(floor_divide(h, 2) * 2, h);
  EXPECT_NE(broadcast(h, w), h);
  EXPECT_NE(Dim(), Dim());
  EXPECT_FALSE((Dim(INT64_MAX) + 1).is_known());
  EXPECT_FALSE(floor_divide(h, 0).is_known());
}

// Whatever is proved of random expressions must hold at every value of their symbols.
TEST(Dim, ProvesNothingFalse) {
  constexpr int side = 7;
  struct Expression {
    Dim dim;
    std::array<std::int64_t, std::size_t{side} * side> values;
  };
  std::mt19937 random(1);
  int equalities = 0;
  for (int round = 0; round < 300; ++round) {
    std::vector<Expression> pool = {{size(0)}, {size(1)}, {1}, {2}, {3}, {-2}};
    for (int i = 0; i < side * side; ++i) {
      for (Expression& each : pool) each.values[i] = each.dim.number().value_or(i % side);
      pool[1].values[i] = i / side;
    }
    while (pool.size() < 24) {
      const Expression& a = pool[random() % pool.size()];
      const Expression& b = pool[random() % pool.size()];
      const unsigned op = random() % 6;
      if (op == 3 && std::ranges::min(b.values) < 1) continue;
      Expression made{std::array{a.dim + b.dim, a.dim - b.dim, a.dim * b.dim,
                                 floor_divide(a.dim, b.dim), minimum(a.dim, b.dim),
                                 maximum(a.dim, b.dim)}[op]};
      std::ranges::transform(a.values, b.values, made.values.begin(), [&](auto x, auto y) {
        if (op == 3) return static_cast<std::int64_t>(std::floor(double(x) / double(y)));
        return std::array{x + y, x - y, x * y, x, std::min(x, y), std::max(x, y)}[op];
      });
      const auto [least, most] = std::ranges::minmax(made.values);
      if (least < -100000 || most > 100000) continue;
      ASSERT_FALSE(made.dim.is_at_least(least + 1)) << describe(made.dim);
      for (const Expression& other : pool) {
        if (other.dim != made.dim) continue;
        ++equalities;
        ASSERT_EQ(other.values, made.values) << describe(made.dim);
      }
      pool.push_back(made);
    }
  }
  EXPECT_GT(equalities, 1000);
}

TEST(Rewriter, KeepsTheInvariantsAfterEachStepAndLeavesTheOriginalAlone) {
  for (const auto& bytes : sample_models()) {
    const Module original = analysis::inline_functions(analysis::parse_model(bytes));
    const std::string before = serialize_onnx(original);
    for (std::size_t steps = 0;; ++steps) {
      const passes::Rewritten result = passes::rewrite(original, {.most_steps = steps});
      ASSERT_NO_THROW(check_invariants(result.module));
      if (result.steps.size() < steps) break;
    }
    EXPECT_EQ(serialize_onnx(original), before);
  }
}

TEST(Rewriter, KeepsOrderThroughManyInsertionsAtOnePlace) {
  Module module =
      analysis::parse_model(read_file(FERRY_TEST_DATA "/simplify/pad-maxpool/model.onnx"));
  Rewriter rewriter(module);
  Value* input = module.graph().inputs()[0];
  for (int i = 0; i < 100; ++i) {
    Node& old_first = *module.graph().first();
    const Value* made = rewriter.add(old_first, "Relu", {input});
    ASSERT_TRUE(made->is_available_at(old_first));
    ASSERT_FALSE(old_first.output()->is_available_at(*made->producer()));
  }
  check_invariants(module);
}

TEST(Import, SurvivesFuzzing) {
  testing::fuzz(
      sample_models(),
      [](Bytes bytes) {
        Module module = analysis::parse_model(bytes);
        EXPECT_NO_THROW(check_invariants(module));
        analysis::infer_shapes(module);
        const std::string written = serialize_onnx(module);
        EXPECT_EQ(serialize_onnx(analysis::parse_model(as_bytes(written))), written);
        analysis::declare_shapes(module);
        analysis::inline_functions(module);
      },
      20000);
}

}  // namespace
}  // namespace ferry::ir
