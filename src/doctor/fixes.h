// Commands for the user to run.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "doctor/doctor.h"
#include "doctor/probe.h"
#include "doctor/shell.h"

namespace ferry::doctor {

/// Runs the pip of the environment that holds `file`, or else that of ferry's Python.
std::string pip(const std::string& verb, const Words& packages,
                const std::filesystem::path& file = {});

/// A Jetson's driver and libraries come only as JetPack.
bool is_jetson();
constexpr const char* install_jetpack = "sudo apt install nvidia-jetpack";

/// Installs these libraries for a CUDA major. Any that pip does not have get a comment.
Words install_libraries(const Words& sonames, int cuda, const NvidiaStack& stack,
                        const std::string& verb = "install");

/// The newest set of versions that suits the driver and the GPU, if any does.
std::optional<StackPlan> plan_for(const NvidiaStack& stack, const std::string& provider);

}  // namespace ferry::doctor
