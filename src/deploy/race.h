// Judges and times each form of a model on each provider.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "accuracy/accuracy.h"
#include "deploy/precision.h"
#include "ferry/deploy.h"

namespace ferry::deployment {

/// A model as it would be deployed.
struct Form {
  Precision precision = Precision::fp32;
  std::filesystem::path file;
  std::uint64_t bytes = 0;
  bool is_fused = false;
  bool is_pruned = false;
  std::vector<std::string> providers;  ///< Those to try it on.
  std::map<std::string, std::string> provider_options;
};

/// "cpu", and then those that were asked for or else those that suit this machine. Refuses one that
/// was asked for and is not available.
std::vector<std::string> providers_to_try(const DeployOptions& options);

/// Why the provider does not open the form; empty if it does.
std::string why_refused(const Form& form, const std::string& provider);

class Race {
 public:
  /// The first form is the one that the judge ran, and the others were made from it. All are timed
  /// on `inputs`.
  Race(std::span<const Form> forms, const verification::Judge& judge, const DeployOptions& options,
       Tensors inputs);

  /// Fills in the candidates and what they were timed on. One that fails is left out with a
  /// warning.
  void run(bool can_be_judged, DeployReport& report) const;

  std::vector<DeployReport::Layer> slowest_layers(const Form& form,
                                                  const std::string& provider) const;

 private:
  std::span<const Form> forms_;
  const verification::Judge& judge_;
  const DeployOptions& options_;
  Tensors inputs_;
};

}  // namespace ferry::deployment
