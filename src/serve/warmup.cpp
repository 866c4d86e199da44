#include "serve/warmup.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>

#include "backends/ort/providers.h"
#include "base/difference.h"
#include "base/elements.h"
#include "base/error.h"
#include "base/rows.h"
#include "bench/generated_inputs.h"
#include "image/preprocess.h"
#include "model_file/input_check.h"
#include "os/service.h"
#include "serve/datatypes.h"

namespace ferry::serve {
namespace {

// A batch may use a different algorithm from a single row, which changes the rounding.
constexpr double least_fp32_decibels = 80;
constexpr double least_half_decibels = 50;
// Changing the other rows must change nothing, apart from a GPU's summation order.
constexpr double least_decibels_among_others = 120;

InputShapes shapes_of_one_row(const ModelHeader& header, const std::optional<Recipe>& recipe) {
  InputShapes given;
  if (recipe && header.inputs.size() == 1) {
    const Shape image = preprocessed_shape(640, 480, *recipe);
    if (fits(header.inputs[0], image)) given[header.inputs[0].name] = image;
  }
  return choose_shapes(header, given, 1);
}

/// Generated rows are alike in range, and a mask is all ones, which would hide a model that takes
/// a maximum or a scale over its whole batch. So later rows are larger, and have zeros. The first
/// has no negative number, which some models cannot take.
void set_apart(Tensor& tensor, unsigned row) {
  std::mt19937 random(row);
  with_native_type(tensor.type(), [&]<typename T>(T) {
    const std::span<T> values = tensor.values<T>();
    if constexpr (std::is_floating_point_v<T>) {
      for (T& value : values) value = row == 0 ? std::abs(value) : value * static_cast<T>(row);
    } else if (row > 0 && std::ranges::count(values, T{1}) == std::ssize(values)) {
      for (T& value : values) value = static_cast<T>(random() % 2);
      if (!values.empty()) values[0] = static_cast<T>(values.size() > 1 || row % 2 == 0);
    }
  });
}

Tensors make_row(const ModelHeader& header, const InputShapes& shapes, unsigned row) {
  Tensors inputs = generate_inputs(header, shapes, Integers::by_name, 1 + row);
  for (auto& [name, tensor] : inputs) set_apart(tensor, row);
  return inputs;
}

void check_finite(const Tensors& outputs) {
  for (const auto& [name, output] : outputs) {
    const auto is_finite = [](double value) { return std::isfinite(value); };
    if (output.size() > 0 && std::ranges::none_of(to_doubles(output), is_finite)) {
      fail("output \"{}\" has no finite number", name);
    }
  }
}

void check_batch_axes(const ModelHeader& header) {
  if (header.inputs.empty()) fail("it has no input");
  for (const TensorInfo& input : header.inputs) {
    if (input.shape && (input.shape->empty() || input.shape->front() >= 0)) {
      fail("the first axis of input \"{}\" is not dynamic", input.name);
    }
  }
}

Tensors run_rows(const Backend& backend, const std::vector<Tensors>& rows) {
  Tensors outputs = backend.run(join_rows(rows));
  if (count_rows(outputs) != rows.size()) fail("its outputs have no row for each row of input");
  return outputs;
}

double least_decibels(const Backend& backend) {
  const auto is_half = [](const TensorInfo& output) { return output.type == ElementType::float16; };
  const bool is_fp32 =
      is_on_cpu(backend.provider()) && std::ranges::none_of(backend.header().outputs, is_half);
  return is_fp32 ? least_fp32_decibels : least_half_decibels;
}

void check_batching(const Backend& backend, const InputShapes& shapes) {
  const auto row = [&](unsigned number) { return make_row(backend.header(), shapes, number); };
  const std::vector rows = {row(0), row(1), row(2)};
  const Tensors together = run_rows(backend, rows);
  const auto answer = [&](std::size_t i) { return slice_rows(together, i, 1); };

  const Tensors among_others = run_rows(backend, {row(3), rows[1], row(7)});
  const OutputError drift = measure_error(answer(1), slice_rows(among_others, 1, 1));
  if (drift.snr_db < least_decibels_among_others) {
    fail("a row's answer depends on the other rows, by up to {:.2g}", drift.largest);
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const OutputError error = measure_error(run_rows(backend, {rows[i]}), answer(i));
    if (error.snr_db < least_decibels(backend)) {
      fail("a row's answer in a batch differs from its answer alone, by up to {:.2g}",
           error.largest);
    }
  }
  if (measure_error(answer(0), answer(1)).largest + measure_error(answer(0), answer(2)).largest ==
      0) {
    fail("it gives all generated inputs one answer, so batching cannot be checked");
  }
}

/// The minimum of two tries, since requests to other models may be taking time and memory too.
Cost measure_cost(const Backend& backend, const Tensors& row) {
  // Below this, a measurement is noise and cannot be extrapolated.
  constexpr Cost noise = {.bytes = 8 << 20, .seconds = 1e-3};
  Cost least = {INFINITY, INFINITY};
  for (int attempt = 0; attempt < 2; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    backend.run(row);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    const auto held = static_cast<double>(resident_memory_bytes());
    backend.run_and_release(row);
    least = {std::min(least.bytes, held - static_cast<double>(resident_memory_bytes())),
             std::min(least.seconds, time.count())};
  }
  if (least.seconds < noise.seconds) return {};
  return Cost{std::max(least.bytes - noise.bytes, 0.0), least.seconds - noise.seconds} *
         (1.0 / static_cast<double>(std::max<std::size_t>(count_elements(row), 1)));
}

std::string problem_of(const auto& check) {
  try {
    check();
    return {};
  } catch (const Error& error) {
    rethrow_if_ours(error);
    return error.what();
  }
}

}  // namespace

Warmup warm_up(const Backend& for_lone_requests, const Backend& for_batches,
               const std::optional<Recipe>& recipe) {
  const ModelHeader& header = for_lone_requests.header();
  Warmup result;
  const bool sizes_vary = std::ranges::any_of(header.inputs, has_dynamic_axis);
  if (sizes_vary && for_lone_requests.takes_one_shape()) {
    result.batch_problem = "its CUDA graph takes only the shapes of the first request";
    return result;
  }
  result.run_problem = problem_of([&] {
    Tensors row = make_row(header, shapes_of_one_row(header, recipe), 0);
    const Tensors outputs = for_lone_requests.run(row);
    if (sizes_vary) result.cost_of_element = measure_cost(for_lone_requests, row);
    result.row = std::move(row);
    check_finite(outputs);
  });
  result.batch_problem = problem_of([&] {
    check_batch_axes(header);
    if (std::ranges::any_of(header.inputs, [](const auto& input) { return !input.shape; })) {
      fail("an input declares no shape");
    }
    if (!result.run_problem.empty()) fail("on generated inputs, {}", result.run_problem);
    check_batching(for_batches, shapes_of_one_row(header, recipe));
  });
  return result;
}

}  // namespace ferry::serve
