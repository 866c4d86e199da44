#include "accuracy/accuracy.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

#include "accuracy/top1.h"
#include "deploy/choice.h"
#include "ferry/error.h"
#include "ir/builder.h"

namespace ferry::verification {
namespace {

using Change = std::function<float(float value, std::size_t place)>;

/// It gives what it takes, so the data are its answers.
ir::Module identity(const std::string& output, const Shape& shape) {
  using ir::Builder;
  ir::Module module;
  module.info.ir_version = 8;
  module.info.opsets = {{"", 17}};
  ir::Declaration declaration{.onnx_type = 1};
  declaration.shape.emplace();
  for (const std::int64_t size : shape) declaration.shape->push_back({.size = size});
  ir::Value& x = Builder::add_value(module.graph(), "x");
  ir::Value& y = Builder::add_value(module.graph(), output);
  ir::Node& node = Builder::add_node(module.graph(), {.op = "Identity"});
  Builder::link(node, module.graph(), nullptr);
  Builder::set_input(node, 0, &x);
  Builder::add_output(node, &y);
  Builder::declare(x, declaration);
  Builder::declare(y, declaration);
  Builder::add_input(x);
  Builder::add_output(y);
  return module;
}

Tensor changed(const Tensor& tensor, const Change& change) {
  Tensor result(tensor.type(), tensor.shape());
  for (std::size_t i = 0; i < result.size(); ++i) {
    result.values<float>()[i] = change(tensor.values<float>()[i], i);
  }
  return result;
}

class Budget : public ::testing::Test {
 protected:
  Judge judge_of(const std::string& output, const Shape& shape, int count, const Change& shaping,
                 double max_drop = 1) {
    output_ = output;
    AccuracyOptions options{.recipe = recipe, .max_drop = max_drop};
    for (int i = 0; i < count; ++i) {
      Tensor x(ElementType::float32, shape);
      for (float& value : x.values<float>()) value = noise();
      options.samples.push_back({{"x", changed(x, shaping)}});
    }
    return {identity(output, shape), options, 1};
  }

  Runner candidate(const Change& change) const {
    return [=, this](const Tensors& in) { return Tensors{{output_, changed(in.at("x"), change)}}; };
  }

  Runner noisy(float size) {
    return candidate([=, this](float value, std::size_t) { return value + size * noise(); });
  }

  float noise() { return normal_(random); }

  std::optional<Recipe> recipe;
  std::mt19937 random{1};

 private:
  std::string output_;
  std::normal_distribution<float> normal_;
};

float as_it_is(float value, std::size_t) { return value; }
float tripled(float value, std::size_t) { return 3 * value; }

TEST_F(Budget, NeverJudgesOnTheSamplesThatCalibrate) {
  for (const auto& [count, calibration, judged] :
       {std::tuple(2, 1U, 1U), {16, 8, 8}, {83, 51, 32}, {150, 100, 50}, {2000, 128, 512}}) {
    const Judge judge = judge_of("logits", {1, 10}, count, as_it_is);
    EXPECT_EQ(judge.calibration().size(), calibration);
    EXPECT_EQ(judge.judged().size(), judged);
    std::set<std::string> titles;
    for (const auto part : {judge.calibration(), judge.judged()}) {
      for (const Sample& sample : part) titles.insert(sample.title);
    }
    EXPECT_EQ(titles.size(), calibration + judged);
    EXPECT_TRUE(judge.judge(noisy(0)).is_held_out);
  }
}

TEST_F(Budget, PassesSmallErrorsInScoresAndNoLargeOnes) {
  const Judge judge = judge_of("logits", {1, 100}, 100, tripled);
  EXPECT_EQ(judge.judge(noisy(0)).top1->expected_drop, 0);
  EXPECT_TRUE(judge.judge(noisy(0.05)).is_within_budget);
  EXPECT_FALSE(judge.judge(noisy(0.8)).is_within_budget);
  const Accuracy scaled = judge.judge(candidate([](float x, std::size_t) { return 0.8F * x; }));
  EXPECT_NEAR(scaled.top1->expected_agreement, 1, 1e-9);
  EXPECT_FALSE(judge.judge(candidate([](float, std::size_t) { return 0.0F; })).is_within_budget);
  EXPECT_TRUE(judge_of("logits", {1, 100}, 100, tripled, 20).judge(noisy(0.8)).is_within_budget);
}

TEST_F(Budget, IsHeldAgainstTheUpperEndAndSaysHowManySamplesWouldTell) {
  const Accuracy loose = judge_of("logits", {1, 100}, 60, tripled, 100).judge(noisy(0.1));
  const double between = (loose.top1->expected_drop + loose.top1->drop_high) / 2;
  random.seed(1);
  const Accuracy tight = judge_of("logits", {1, 100}, 60, tripled, between).judge(noisy(0.1));
  EXPECT_LT(tight.top1->expected_drop, between);
  EXPECT_FALSE(tight.is_within_budget);
  EXPECT_NE(tight.reason.find("60 samples cannot rule out"), std::string::npos) << tight.reason;
  EXPECT_EQ(samples_to_tell({.expected_drop = 0.5, .drop_high = 1.5}, 60, 1), 240U);
}

TEST_F(Budget, PassesRoundingErrorsOnFewSamples) {
  EXPECT_TRUE(judge_of("logits", {1, 100}, 4, tripled).judge(noisy(0.003F)).is_within_budget);
}

TEST_F(Budget, SeesScoresBesideBoxes) {
  const auto is_score = [](std::size_t place) { return place / 50 >= 4; };
  const Judge judge = judge_of("output", {1, 7, 50}, 2, [&](float value, std::size_t place) {
    return (is_score(place) ? 1.0F : 640.0F) / (1 + std::exp(-value));
  });
  const auto in_steps_of = [&](float box_step, float score_step) {
    return candidate([=](float value, std::size_t place) {
      const float step = is_score(place) ? score_step : box_step;
      return std::round(value / step) * step;
    });
  };
  EXPECT_TRUE(judge.judge(in_steps_of(2.5, 1.0 / 255)).is_within_budget);
  EXPECT_FALSE(judge.judge(in_steps_of(2.5, 2.5)).is_within_budget);
}

TEST_F(Budget, HoldsEmbeddingsToTheirCosine) {
  const Judge judge = judge_of("embedding", {1, 384}, 20, as_it_is);
  const Accuracy near = judge.judge(noisy(0.12));
  EXPECT_NEAR(near.outputs[0].cosine, 1 / std::hypot(1, 0.12), 1e-3);
  EXPECT_NEAR(near.snr_db, -20 * std::log10(0.12), 0.3);
  EXPECT_TRUE(near.is_within_budget && !near.top1);
  EXPECT_NE(judge.judge(noisy(0.17)).reason.find("cosine"), std::string::npos);
}

TEST_F(Budget, FailsWhatIsBroken) {
  const Judge judge = judge_of("logits", {1, 10}, 4, as_it_is, 100);
  const std::vector<Runner> broken = {
      candidate([](float value, std::size_t place) { return place == 3 ? NAN : value; }),
      [](const Tensors&) -> Tensors { throw Error("no kernel"); },
      [](const Tensors&) { return Tensors(); },
      [](const Tensors&) { return Tensors{{"logits", Tensor()}}; }};
  for (const Runner& runner : broken) {
    const Accuracy accuracy = judge.judge(runner);
    EXPECT_TRUE(!accuracy.is_within_budget && !accuracy.reason.empty());
  }
  EXPECT_THROW(judge_of("logits", {1, 10}, 4, [](float, std::size_t) { return NAN; }), Error);
}

/// Eight finished rows. The boxes lie one above another, and score 0.27, 0.37 and so on.
float finished_rows(std::size_t place) {
  const auto row = static_cast<float>(place / 6 % 8);
  return std::array{0.0F, row, 6.0F, row + 1, 0.27F + row / 10, 0.0F}[place % 6];
}

TEST_F(Budget, MatchesADetectorsBoxesInAnyOrder) {
  recipe = Recipe{.task = Recipe::Task::detect};
  const Judge judge = judge_of("y", {1, 8, 6}, 16, [](float noise, std::size_t i) {
    return finished_rows(i) + (i % 6 == 4 ? noise / 1000 : 0);
  });
  const auto with_column = [&](std::size_t column, float added) {
    return judge.judge(candidate(
        [=](float value, std::size_t i) { return value + (i % 6 == column ? added : 0); }));
  };
  const Accuracy reordered =
      judge.judge(candidate([](float, std::size_t i) { return finished_rows(i + 18); }));
  ASSERT_TRUE(reordered.boxes);
  EXPECT_TRUE(reordered.is_within_budget);
  EXPECT_EQ(reordered.boxes->agreement, 1);
  EXPECT_EQ(reordered.boxes->before, 64);

  const Accuracy less_sure = with_column(4, -0.04F);  // The last box is now under the threshold.
  EXPECT_TRUE(less_sure.is_within_budget);
  EXPECT_EQ(less_sure.boxes->lost, 0);
  EXPECT_EQ(with_column(4, -0.15F).boxes->lost, 8);

  const Accuracy narrower = with_column(0, 1);
  EXPECT_NEAR(narrower.boxes->overlap, 5.0 / 6, 1e-6);
  EXPECT_FALSE(narrower.is_within_budget);

  const Accuracy mistaken = with_column(5, 1);
  EXPECT_EQ(mistaken.boxes->agreement, 0);
  EXPECT_EQ(mistaken.boxes->added, 64);
  EXPECT_FALSE(mistaken.is_within_budget);
}

TEST_F(Budget, SeesTheLossOfASmallClassThatPixelsAndSignalWouldHide) {
  recipe = Recipe{.task = Recipe::Task::segment};
  // The second class wins narrowly, on 2 pixels of 100.
  const Judge judge = judge_of("y", {1, 2, 10, 10}, 4, [](float noise, std::size_t i) {
    return i < 100 ? 5 : i < 102 ? 5.1F : noise - 5;
  });
  EXPECT_TRUE(judge.judge(noisy(0.01F)).is_within_budget);
  const Accuracy lost =
      judge.judge(candidate([](float x, std::size_t) { return std::min(x, 5.0F); }));
  EXPECT_GT(lost.snr_db, 40);
  EXPECT_DOUBLE_EQ(lost.masks->agreement, 0.98);
  EXPECT_DOUBLE_EQ(lost.masks->overlap, 0.49);
  EXPECT_FALSE(lost.is_within_budget);
}

// Labels are drawn from the logits' own probabilities, and the truth is counted on 40,000 of them.
TEST(DropPredictor, ComesNearTheCountedDropFromAHundredSamples) {
  constexpr std::size_t size = 100;
  constexpr std::size_t trials = 400;
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  for (const double noise : {0.3, 0.8}) {
    std::vector<LabelledLogits> before(size * trials);
    std::vector<Logits> after;
    double drop = 0;
    for (LabelledLogits& logit_row : before) {
      Logits weights;
      Logits& disturbed = after.emplace_back();
      for (int i = 0; i < 10; ++i) {
        weights.push_back(std::exp(logit_row.logits.emplace_back(4 * normal(random))));
        disturbed.push_back(logit_row.logits.back() + noise * normal(random));
      }
      logit_row.label = std::discrete_distribution(weights.begin(), weights.end())(random);
      drop += (best_class(logit_row.logits) == logit_row.label) -
              (best_class(disturbed) == logit_row.label);
    }
    drop *= 100.0 / before.size();

    double predicted_error = 0, counted_error = 0, covered = 0;
    for (std::size_t start = 0; start < before.size(); start += size) {
      const auto some = std::span(before).subspan(start, size);
      const auto top1 = DropPredictor(some).predict(some, std::span(after).subspan(start, size));
      predicted_error += std::abs(top1.expected_drop - drop);
      counted_error += std::abs(100 * (top1.before - top1.after) - drop);
      covered += top1.drop_low <= drop && drop <= top1.drop_high;
    }
    EXPECT_LT(predicted_error, counted_error / 2) << noise;
    EXPECT_GT(covered / trials, 0.85) << noise;
  }
}

TEST(DropPredictor, BelievesManyLabelsOverItsPrediction) {
  // Every close logit_row is won rightly, which no probability near a half would say.
  std::vector<LabelledLogits> before;
  std::vector<Logits> after;
  for (int i = 0; i < 2000; ++i) {
    const bool is_close = i % 10 == 0;
    before.push_back({{is_close ? 0.01 : 2, 0}, !is_close && i % 8 == 1 ? 1 : 0});
    after.push_back({before.back().logits[0] - 0.02, 0});
  }
  EXPECT_NEAR(DropPredictor(before).predict(before, after).expected_drop, 10, 1.5);
}

TEST(Choice, KeepsTheFastestWithinTheBudgetAndSaysWhy) {
  const auto choose = [](double int8_ms, bool is_within, const DeployOptions& options) {
    const Accuracy past{.reason = "too coarse", .outputs = {{"y"}}};
    const std::vector<DeployReport::Candidate> candidates = {
        {"fp32", "cpu", 0, 20, 0, 1, {}, true},
        {"fp32", "ferry", 0, 10, 0, 1, {}, true},
        {"int8", "cpu", 0, 15, 0, 1, past, is_within},
        {"int8", "ferry", 0, int8_ms, 0, 1, past, is_within}};
    return deployment::choose(candidates, options, "");
  };
  EXPECT_EQ(choose(5, true, {}).candidate, 3U);
  EXPECT_EQ(choose(9.9, true, {}).candidate, 1U);
  EXPECT_NE(choose(12, true, {}).reason.find("12 ms on ferry"), std::string::npos);
  EXPECT_EQ(choose(5, false, {}).candidate, 1U);
  EXPECT_EQ(choose(5, false, {}).reason, "int8 is past the budget: too coarse");
  EXPECT_EQ(choose(12, true, {.target = "aarch64"}).candidate, 3U);
  EXPECT_EQ(choose(5, false, {.target = "aarch64"}).candidate, 1U);
  EXPECT_EQ(choose(30, true, {.precisions = {"int8"}}).candidate, 2U);
  EXPECT_THROW(choose(5, false, {.precisions = {"int8"}}), Error);
  EXPECT_EQ(choose(5, false, {.precisions = {"int8"}, .force = true}).candidate, 3U);
}

}  // namespace
}  // namespace ferry::verification
