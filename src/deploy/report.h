// A deployment's report as text, and the phrases that the HTML page shares.
#pragma once

#include <string>
#include <string_view>

#include "ferry/deploy.h"

namespace ferry::deployment {

/// Newline-terminated lines, without the warnings. Names are made safe for a terminal.
std::string to_text(const DeployReport& report);

std::string_view to_string(DeployReport::Step::Outcome outcome);

/// "int8 on ferry"
std::string name_of(const DeployReport::Candidate& candidate);
std::string flags_to_run(const DeployReport& report);  ///< "--provider ferry ..."
/// "input [1,3,224,224], 2 threads, avx512, ONNX Runtime 1.32.0"
std::string conditions_of(const DeployReport& report);
bool has_top1(const DeployReport& report);
/// A classifier's top-1 drop, or for other tasks the share of the budget that is used.
std::optional<std::string> loss_text(const DeployReport& report,
                                     const DeployReport::Candidate& candidate);
/// Null if nothing was timed.
const DeployReport::Candidate* kept_candidate(const DeployReport& report);

/// Null unless it was evaluated on labelled data.
const Accuracy::Top1* evaluated_top1(const DeployReport::Candidate& candidate);
/// "from 91.2%, on 500 labelled samples"
std::string evaluation_text(const Accuracy::Top1& top1);

/// Without the accuracy on the judged part, so that a report has one for each model.
std::string describe_loss(Accuracy accuracy);

}  // namespace ferry::deployment
