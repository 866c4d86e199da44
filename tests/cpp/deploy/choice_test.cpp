// The choice among candidates, with times and hardware that a test cannot bring about.
#include "deploy/choice.h"

#include <gtest/gtest.h>

#include "base/report_json.h"
#include "deploy/example.h"
#include "deploy/report.h"

namespace ferry::deployment {
namespace {

using Candidate = DeployReport::Candidate;

Candidate candidate(std::string precision, std::string provider, double milliseconds) {
  return {
      .precision = std::move(precision),
      .provider = std::move(provider),
      .median_ms = milliseconds,
      .accuracy = Accuracy{.reason = "it is far off", .samples = fewest_samples / 2, .snr_db = 40},
      .is_within_budget = true};
}

/// Whether it is kept in place of fp32, which takes 10 ms.
bool wins(const Candidate& rival, const DeployOptions& options = {}) {
  const std::vector<Candidate> all = {candidate("fp32", "cpu", 10), rival};
  return choose(all, options, "").candidate == 1;
}

TEST(Choice, ALossyFormMustBeClearlyFasterAndWithinTheBudgetOnRealData) {
  for (const bool is_pruned : {false, true}) {
    Candidate rival = candidate(is_pruned ? "fp32" : "bf16", "ferry", 9.8);
    rival.is_pruned = is_pruned;
    EXPECT_FALSE(wins(rival));
    rival.median_ms = 5;
    EXPECT_TRUE(wins(rival));
    rival.accuracy->is_generated = true;
    EXPECT_FALSE(wins(rival));
    rival.accuracy->is_generated = false;
    rival.is_within_budget = false;
    EXPECT_FALSE(wins(rival));
  }
}

TEST(Choice, AGainWithinTheSpreadOfTheTimingsBuysNoLoss) {
  std::vector all = {candidate("fp32", "cpu", 10), candidate("int8", "ferry", 8)};
  all[0].p90_ms = 11;
  all[1].p90_ms = 8.5;
  EXPECT_EQ(choose(all, {}, "").candidate, 1);
  all[1].p90_ms = 9.5;
  EXPECT_EQ(choose(all, {}, "").candidate, 0);
}

TEST(Choice, Bfloat16IsNotKeptOnAHandfulOfSamples) {
  Candidate bf16 = candidate("bf16", "ferry", 5);
  --bf16.accuracy->samples;
  EXPECT_FALSE(wins(bf16));
  EXPECT_TRUE(wins(bf16, {.precisions = {"bf16"}}));
}

TEST(Choice, Bfloat16ThatRoundsNothingIsNotKeptOnALuckyTiming) {
  Candidate bf16 = candidate("bf16", "ferry", 5);
  bf16.accuracy->snr_db = 130;
  EXPECT_FALSE(wins(bf16));
  EXPECT_TRUE(wins(bf16, {.precisions = {"bf16"}}));
}

TEST(Choice, Bfloat16DoesNotHideWhatBecameOfInt8) {
  for (const double milliseconds : {2.0, 10.0}) {
    for (const bool is_within_budget : {false, true}) {
      std::vector all = {candidate("fp32", "cpu", 10), candidate("bf16", "ferry", milliseconds)};
      all.back().is_within_budget = is_within_budget;
      EXPECT_TRUE(choose(all, {}, "it has no layer").reason.ends_with("; it has no layer"));
      all.emplace_back(candidate("int8", "ferry", 3)).is_within_budget = false;
      EXPECT_TRUE(choose(all, {}, "").reason.ends_with("int8 is past the budget: it is far off"));
    }
  }
}

TEST(Choice, AFusedFormNeedOnlyBeFaster) {
  Candidate fused = candidate("fp32", "ferry", 9.8);
  fused.is_fused = true;
  EXPECT_TRUE(wins(fused));
}

TEST(Choice, Float16IsForGpusOrWhenAskedFor) {
  EXPECT_FALSE(wins(candidate("fp16", "cpu", 5)));
  EXPECT_TRUE(wins(candidate("fp16", "cuda", 5)));
  EXPECT_TRUE(wins(candidate("fp16", "cpu", 20), {.precisions = {"fp16"}}));
  EXPECT_TRUE(wins(candidate("fp16", "cpu", 20), {.target = "tensorrt"}));
  EXPECT_FALSE(wins(candidate("fp16", "cpu", 5), {.target = "aarch64"}));
}

TEST(Choice, Bfloat16ReachesTheExampleAndTheReports) {
  const DeployReport report{
      .precision = "bf16", .provider = "ferry", .provider_options = {{"precision", "bf16"}}};
  const auto npos = std::string::npos;
  EXPECT_NE(example_files({}, report)
                .at("example.cpp")
                .find(R"(provider_options["precision"] = "bf16";)"),
            npos);
  EXPECT_NE(to_text(report).find("--provider ferry --provider-option precision=bf16"), npos);
  EXPECT_NE(json_text(report).find(R"("provider_options":{"precision":"bf16"})"), npos);
}

}  // namespace
}  // namespace ferry::deployment
