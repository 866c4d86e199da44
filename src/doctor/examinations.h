// The parts of examine(), in its order. Each is in the file of its subject.
#pragma once

#include "doctor/doctor.h"
#include "model_file/model_file.h"

namespace ferry::doctor {

Host examine_host();
Python examine_python();

/// On Windows, finds what ONNX Runtime lacks of Visual C++'s runtime.
void examine_visual_cpp(Findings& findings);

std::vector<RuntimeBuild> examine_onnxruntimes(Findings& findings);

/// Finds wheels of ONNX Runtime that overlap, or that ferry cannot load.
void examine_wheels(Findings& findings);

/// A library that crashes or does not load is a finding.
NvidiaStack examine_nvidia(Findings& findings);

/// `provider` is "cuda" or "tensorrt" if one of those was asked for, and else empty.
void judge_nvidia(const NvidiaStack& stack, const std::string& provider, Findings& findings);

Trial try_provider(const Options& options);

/// The provider that "auto" takes, and why. Both are empty if none works.
std::pair<std::string, std::string> try_automatic();

ModelFit examine_model(const ModelFile& file, const Options& options, Report& report);

}  // namespace ferry::doctor
