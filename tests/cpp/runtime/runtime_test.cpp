// Models here are spelled out in protobuf's wire format. Those from the onnx package are in pytest.
#include <cmath>
#include <string>
#include <thread>

#include "base/difference.h"
#include "bench/timing.h"
#include "ferry/ferry.h"
#include "fuzz.h"
#include "model_file/header.h"

namespace ferry::testing {
namespace {

using std::string;

string varint(std::size_t value) {
  string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}
string integer(int field, int value) { return varint(field << 3) + varint(value); }
string nested(int field, const string& bytes) {
  return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

string node(const string& op, const string& input, const string& output, const string& more = "") {
  return nested(1, nested(1, input) + nested(2, output) + nested(4, op) + more);
}

/// A float tensor with a free first axis, as an input (11) or an output (12).
string value(int field, const string& name, const std::vector<int>& sizes) {
  string shape = nested(1, nested(2, "batch"));
  for (const int size : sizes) shape += nested(1, integer(1, size));
  return nested(field, nested(1, name) + nested(2, nested(1, integer(1, 1) + nested(2, shape))));
}

string model_of(const string& graph) {
  return integer(1, 8) + nested(7, graph) + nested(8, integer(2, 17)) +
         nested(14, nested(1, "key") + nested(2, "text"));
}

string colour_model() {
  return model_of(node("GlobalAveragePool", "x", "mean") + node("Flatten", "mean", "flat") +
                  node("Softmax", "flat", "p") + node("Identity", "p", "y") +
                  value(11, "x", {3, 2, 2}) + value(12, "y", {3}));
}

string nested_model(int levels) {
  string graph;
  for (int i = 0; i < levels; ++i) graph = node("If", "c", "y", nested(5, nested(6, graph)));
  return model_of(graph + value(11, "c", {}));
}

ModelHeader header_of(const string& model) { return parse_header(as_bytes(model), "test"); }

string refusal_of(const string& model) {
  try {
    header_of(model);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Header, ReadsWhatTheFileDeclares) {
  const ModelHeader header = header_of(colour_model());
  EXPECT_EQ(header.ir_version, 8);
  EXPECT_EQ(header.opsets.at(""), 17);
  EXPECT_EQ(header.metadata.at("key"), "text");
  EXPECT_EQ(header.operators.size(), 4);
  EXPECT_EQ(describe(header.inputs.at(0)), "float32 [batch,3,2,2]");
  EXPECT_TRUE(header.ranges.at(header.outputs.at(0).name).is_softmax);
}

TEST(Header, KeepsItsLimits) {
  EXPECT_EQ(header_of(nested_model(16)).operators.at("If"), 16);
  EXPECT_THROW(header_of(nested_model(17)), Error);
  string nodes;
  for (int i = 0; i < 5'000'000; ++i) nodes.append("\x0a\0", 2);
  EXPECT_NE(refusal_of(model_of(nodes + nested(1, ""))).find("limit of 5000000 nodes"),
            string::npos);
}

TEST(Header, RefusesACycle) {
  const string graph = node("Identity", "y", "z") + node("Identity", "z", "y") + value(12, "y", {});
  EXPECT_NE(refusal_of(model_of(graph)).find("has a cycle"), string::npos);
}

TEST(Header, SurvivesDamage) {
  const string external = nested(
      5, nested(8, "x") + integer(14, 1) + nested(13, nested(1, "location") + nested(2, "w.bin")));
  fuzz(
      {fuzz_input(colour_model()), fuzz_input(nested_model(3)),
       fuzz_input(model_of(external + value(11, "x", {1})) +
                  nested(25, nested(7, nested(4, "Abs"))))},
      [](Bytes bytes) {
        const ModelHeader header = parse_header(bytes, "fuzz");
        for (const TensorInfo& input : header.inputs) EXPECT_FALSE(describe(input).empty());
        for (const TensorInfo& output : header.outputs)
          EXPECT_TRUE(header.ranges.contains(output.name));
      },
      10000);
}

TEST(Model, OutputsOutliveItAndItsInputs) {
  Tensors outputs;
  {
    const string bytes = model_of(node("Neg", "x", "y") + value(11, "x", {}) + value(12, "y", {}) +
                                  value(12, "x", {}));
    std::vector<float> input = {1, 2};
    outputs = Model::from_memory(as_bytes(bytes)).run({{"x", Tensor::view(input.data(), {2})}});
    input = {0, 0};
  }
  EXPECT_EQ(outputs.at("y").values<float>()[1], -2);
  EXPECT_EQ(outputs.at("x").values<float>()[1], 2);
}

TEST(Model, ClassifiesTheCallersPixelsFromManyThreads) {
  const Model model =
      Model::from_memory(as_bytes(colour_model()),
                         {.threads = 2, .recipe = Recipe(), .labels = {"red", "green", "blue"}});
  // Two rows of two pixels, with two bytes between them.
  const std::array<std::uint8_t, 14> pixels = {255, 0, 0, 255, 0, 0, 9, 9, 255, 0, 0, 255, 0, 0};
  const std::vector<ImageView> views = {{pixels.data(), 2, 2, PixelFormat::rgb, 8},
                                        {pixels.data(), 2, 2, PixelFormat::bgr, 8}};
  const auto classify = [&] {
    for (int i = 0; i < 50; ++i) {
      const auto rows = model.classify(views, 1);
      EXPECT_EQ(rows.at(0).at(0).label, "red");
      EXPECT_EQ(rows.at(1).at(0).label, "blue");
      EXPECT_NEAR(model.classify(views[0])[0].probability, std::exp(1) / (std::exp(1) + 2), 1e-6);
    }
  };
  const std::jthread first(classify), second(classify), third(classify);
  EXPECT_THROW(model.classify({"no such.jpg", "nor this.jpg"}), Error);
}

TEST(Timing, PercentilesAreMeasuredTimes) {
  std::vector<double> times;
  for (int i = 200; i > 0; --i) times.push_back(i);
  const Latency latency = latency_of(times);
  EXPECT_EQ(std::vector({latency.mean, latency.p50, latency.p90, latency.p99}),
            std::vector({100.5, 100.0, 180.0, 198.0}));
}

TEST(Timing, RivalsTakeTurns) {
  string order;
  const auto latencies =
      time_in_alternation({[&] { order += 'a'; }, [&] { order += 'b'; }}, {.runs = 20});
  EXPECT_EQ(latencies.at(1).runs, 20);
  EXPECT_TRUE(order.starts_with("aaabbbaaabbb")) << order;  // A warm-up, and two that count.
}

TEST(OutputError, IsInDecibelsAndSeesNan) {
  const auto error_of = [](const std::vector<double>& wanted, const std::vector<double>& got) {
    return measure_error({{"y", Tensor::view(wanted.data(), {std::ssize(wanted)})}},
                         {{"y", Tensor::view(got.data(), {std::ssize(got)})}});
  };
  EXPECT_NEAR(error_of({3, 4}, {3, 4.05}).snr_db, 40, 1e-9);
  EXPECT_NEAR(error_of({3, 4}, {3, 4.05}).largest, 0.05, 1e-9);
  EXPECT_EQ(error_of({3, NAN}, {3, NAN}).snr_db, most_decibels);
  EXPECT_EQ(error_of({3, 4}, {3, NAN}).snr_db, -most_decibels);
  EXPECT_EQ(error_of({3, 4}, {3}).snr_db, -most_decibels);
}

}  // namespace
}  // namespace ferry::testing
