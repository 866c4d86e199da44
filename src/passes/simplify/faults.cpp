// The driver can stop after any number of steps, so bisection finds the first step after which the
// answers differ. The run is then repeated without that step.
#include "passes/simplify/faults.h"

#include <map>

#include "base/error.h"
#include "base/log.h"

namespace ferry::passes {
namespace {

/// A rule that is at fault more often than this is left out everywhere.
constexpr int most_faults_of_a_rule = 3;
/// After this many searches, the steps that are known to be good will do.
constexpr std::size_t most_searches = 12;

bool differs(const Checked& attempt) {
  return attempt.comparison.verdict == Comparison::Verdict::differs;
}

class Search {
 public:
  Search(const ir::Module& module, RewritePlan plan, const verification::Reference& reference)
      : module_(module), plan_(std::move(plan)), reference_(reference) {}

  Checked run() {
    Checked result = attempt(plan_.most_steps);
    if (!differs(result)) return result;
    log::note("the result differs from the original; looking for the rewrite at fault");
    plan_.logs = false;

    if (Checked untouched = attempt(0); differs(untouched)) {
      // With no step made, all that is new is the shapes that the model declares.
      plan_.skipped_rules.emplace(inference_step);
      left_out_.push_back({std::string(inference_step), "", untouched.comparison.reason});
      if (untouched = attempt(0); differs(untouched)) return untouched;
      result = attempt(plan_.most_steps);
    }
    while (differs(result)) {
      leave_out_first_fault(std::move(result));
      result = attempt(plan_.most_steps);
    }
    result.left_out = std::move(left_out_);
    return result;
  }

 private:
  Checked attempt(std::size_t steps) const {
    RewritePlan plan = plan_;
    plan.most_steps = steps;
    Checked result{rewrite(module_, plan)};
    result.comparison = reference_.compare(result.rewritten.module);
    return result;
  }

  void leave_out_first_fault(Checked failed) {
    const std::vector<RuleUse> steps = std::move(failed.rewritten.steps);
    std::string reason = failed.comparison.reason;
    failed = {};
    std::size_t good = 0;
    std::size_t bad = steps.size();
    if (bad == 0) {
      fail("its answers change from run to run: {}", reason);
    }
    while (bad - good > 1) {
      const std::size_t middle = good + (bad - good) / 2;
      const Checked result = attempt(middle);
      (differs(result) ? bad : good) = middle;
      if (differs(result)) reason = result.comparison.reason;
    }

    const RuleUse& step = steps[good];
    SimplifyReport::LeftOut entry = {std::string(step.rule), "", reason};
    if (left_out_.size() >= most_searches) {
      plan_.most_steps = good;
      entry.rule += " and every rewrite after it";
    } else if (++faults_[step.rule] > most_faults_of_a_rule) {
      plan_.skipped_rules.emplace(step.rule);
    } else {
      RewritePlan up_to_fault = plan_;
      up_to_fault.most_steps = bad;
      entry.node = rewrite(module_, up_to_fault).last_node;
      plan_.skipped_steps.insert(step);
    }
    left_out_.push_back(std::move(entry));
  }

  const ir::Module& module_;
  RewritePlan plan_;
  const verification::Reference& reference_;
  std::map<std::string_view, int> faults_;
  std::vector<SimplifyReport::LeftOut> left_out_;
};

}  // namespace

Checked rewrite_and_check(const ir::Module& module, RewritePlan plan,
                          const verification::Reference& reference) {
  return Search(module, std::move(plan), reference).run();
}

}  // namespace ferry::passes
