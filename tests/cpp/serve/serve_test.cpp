#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <numeric>
#include <thread>

#include "fuzz.h"
#include "model_file/input_check.h"
#include "serve/batcher.h"
#include "serve/replies.h"
#include "serve/request.h"

namespace ferry::serve {
namespace {

using Values = std::vector<int>;
using Runs = std::vector<std::pair<std::string, Values>>;

Tensors rows_of(const Values& values, std::int64_t columns = 1) {
  Tensor tensor(ElementType::int32, {std::ssize(values) / columns, columns});
  std::ranges::copy(values, tensor.values<int>().begin());
  return {{"x", tensor}};
}

Values values_of(const Tensors& tensors) {
  const auto values = tensors.at("x").values<int>();
  return {values.begin(), values.end()};
}

/// The model gives its input back, and fails on a negative number. A run of 0 lasts until it is
/// released, which lets a test arrange the queue behind it.
class Batching : public ::testing::Test {
 protected:
  Runner::Run model(const std::string& width) {
    return [this, width](const Tensors& inputs) {
      const Values values = values_of(inputs);
      if (values == Values{0}) released_.wait();
      const std::lock_guard lock(mutex_);
      runs.emplace_back(width, values);
      if (std::ranges::min(values) < 0) throw Error("negative");
      return gives_one_row ? rows_of({values[0]}) : inputs;
    };
  }

  std::future<Values> send(const Runner& to, const Tensors& inputs) {
    return std::async(std::launch::async,
                      [this, &to, inputs] { return values_of(batcher.run(to, inputs)); });
  }

  std::future<Values> enqueue(const Runner& to, const Tensors& inputs) {
    const std::size_t before = batcher.counts().waiting;
    std::future<Values> answer = send(to, inputs);
    while (batcher.counts().waiting == before) std::this_thread::yield();
    return answer;
  }

  std::vector<std::future<Values>> send_while_busy(const std::vector<Tensors>& requests) {
    hold();
    std::vector<std::future<Values>> answers;
    answers.reserve(requests.size());
    for (const Tensors& inputs : requests) answers.push_back(enqueue(runner, inputs));
    release();
    for (const auto& answer : answers) answer.wait();
    runs.erase(runs.begin());
    return answers;
  }

  void hold() {
    holder_ = send(runner, rows_of({0}));
    while (batcher.counts().rows == 0) std::this_thread::yield();
  }

  void release() {
    release_.set_value();
    holder_.get();
  }

  Batcher batcher;
  Runner runner{{{2, model("wide")}}, 4, 1};
  Runs runs;
  bool gives_one_row = false;

 private:
  std::mutex mutex_;
  std::promise<void> release_;
  std::shared_future<void> released_ = release_.get_future();
  std::future<Values> holder_;
};

TEST_F(Batching, ALoneRequestRunsWideOnItsOwnThread) {
  runner.widths[1] = model("narrow");
  runner.widths[2] = [caller = std::this_thread::get_id()](const Tensors& inputs) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    return inputs;
  };
  EXPECT_EQ(values_of(batcher.run(runner, rows_of({7}))), Values{7});
  EXPECT_TRUE(runs.empty());
}

TEST_F(Batching, RequestsThatWaitedAreJoinedIfTheyFit) {
  const std::vector requests = {rows_of({1}),       rows_of({2, 3}, 2), rows_of({4, 5}),
                                rows_of({6, 7, 8}), rows_of({9}),       rows_of({10, 11}, 2)};
  auto answers = send_while_busy(requests);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    EXPECT_EQ(answers[i].get(), values_of(requests[i]));
  }
  EXPECT_EQ(runs, (Runs{{"wide", {1, 4, 5, 9}}, {"wide", {2, 3, 10, 11}}, {"wide", {6, 7, 8}}}));
}

TEST_F(Batching, AFailureCostsNoOtherRequestInItsBatch) {
  auto answers = send_while_busy({rows_of({1}), rows_of({-2}), rows_of({3})});
  EXPECT_EQ(runs.front().second, (Values{1, -2, 3}));
  EXPECT_EQ(answers[0].get(), Values{1});
  EXPECT_THROW(answers[1].get(), Error);
  EXPECT_EQ(answers[2].get(), Values{3});
}

TEST_F(Batching, OutputsWithoutARowEachAreNotDealtOut) {
  gives_one_row = true;
  auto answers = send_while_busy({rows_of({1}), rows_of({2})});
  EXPECT_EQ(answers[0].get(), Values{1});
  EXPECT_EQ(answers[1].get(), Values{2});
  EXPECT_EQ(values_of(batcher.run(runner, rows_of({1, 2, 3, 4, 5}))), Values{1});
}

TEST_F(Batching, AnOversizedRequestIsSplit) {
  const Values values = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  EXPECT_EQ(values_of(batcher.run(runner, rows_of(values))), values);
  EXPECT_EQ(runs, (Runs{{"wide", {1, 2, 3, 4}}, {"wide", {5, 6, 7, 8}}, {"wide", {9}}}));
}

TEST_F(Batching, AModelThatFailedTheCheckIsNeitherJoinedNorSplit) {
  runner.largest_batch = 0;
  send_while_busy({rows_of({1}), rows_of({2, 3, 4, 5, 6})});
  EXPECT_EQ(runs, (Runs{{"wide", {1}}, {"wide", {2, 3, 4, 5, 6}}}));
}

TEST_F(Batching, TwoVersionsOfAModelShareNoBatch) {
  const Runner replacement{{{2, model("new")}}, 4, 1};
  hold();
  auto old_answer = enqueue(runner, rows_of({1}));
  auto new_answer = enqueue(replacement, rows_of({2}));
  release();
  old_answer.get();
  new_answer.get();
  EXPECT_EQ(runs, (Runs{{"wide", {0}}, {"wide", {1}}, {"new", {2}}}));
}

TEST_F(Batching, ADeepQueueIsSharedAmongTheLanes) {
  std::atomic<int> started = 0;
  runner.widths[1] = [&, run = model("narrow")](const Tensors& inputs) {
    for (++started; started < 2;) std::this_thread::yield();
    return run(inputs);
  };
  send_while_busy({rows_of({1}), rows_of({2}), rows_of({3}), rows_of({4})});
  std::ranges::sort(runs);
  EXPECT_EQ(runs, (Runs{{"narrow", {1, 2}}, {"narrow", {3, 4}}}));
}

TEST_F(Batching, AFewRequestsGetAFewThreadsEach) {
  std::atomic<int> started = 0;
  runner.widths = {{1, model("narrow")}, {4, nullptr}, {8, model("wide")}};
  runner.widths[4] = [&, run = model("middle")](const Tensors& inputs) {
    for (++started; started < 2;) std::this_thread::yield();
    return run(inputs);
  };
  send_while_busy({rows_of({1}), rows_of({2}), rows_of({3})});
  std::ranges::sort(runs);
  EXPECT_EQ(runs, (Runs{{"middle", {1, 2}}, {"middle", {3}}}));
}

TEST_F(Batching, EveryCallerGetsItsOwnRows) {
  runner.widths = {{1, model("narrow")}, {2, model("middle")}, {5, model("wide")}};
  std::vector<std::jthread> callers;
  for (int caller = 1; caller <= 32; ++caller) {
    callers.emplace_back([this, caller] {
      for (int turn = 0; turn < 40; ++turn) {
        Values values(1 + (caller + turn) % 7);
        std::iota(values.begin(), values.end(), 1000 * caller + 10 * turn);
        EXPECT_EQ(values_of(batcher.run(runner, rows_of(values))), values);
      }
    });
  }
}

ModelHeader model_with(std::vector<TensorInfo> inputs) {
  for (TensorInfo& input : inputs) input.axis_names.resize(input.shape->size());
  return {.name = "model", .inputs = inputs, .outputs = inputs};
}

// In the fuzzer's inputs, a line feed stands for where the JSON ends.
TEST(RequestDecoder, SurvivesFuzzing) {
  using enum ElementType;
  const ModelHeader model =
      model_with({{"a", float32, Shape{-1, 2}}, {"b", int8, Shape{-1}}, {"c", boolean, Shape{}}});
  const std::vector seeds = {
      testing::fuzz_input(
          R"({"id":"1","inputs":[{"name":"a","datatype":"FP32","shape":[2,2],"data":[[1,-2],[0.5,1e9]]},)"
          R"({"data":[127,-128,3.0],"shape":[3],"datatype":"INT8","name":"b"},)"
          R"({"name":"c","datatype":"BOOL","shape":[],"data":[true]}],"outputs":[{"name":"b"}]})"),
      testing::fuzz_input(
          R"({"inputs":[{"name":"a","datatype":"FP32","shape":[1,2],"parameters":{"binary_data_size":8}},)"
          R"({"name":"b","datatype":"INT8","shape":[0],"data":[]},)"
          R"({"name":"c","datatype":"BOOL","shape":[],"parameters":{"binary_data_size":1}}],)"
          R"("outputs":[{"name":"a","parameters":{"binary_data":false}},{"name":"c"}],)"
          R"("parameters":{"binary_data_output":true}})"
          "\n12345678")};
  const auto decode_and_echo = [&](Bytes bytes) {
    const std::string_view body = as_text(bytes);
    const std::size_t end = body.find('\n');
    const InferenceRequest request =
        decode_request(body, end == std::string::npos ? std::nullopt : std::optional(end), model);
    EXPECT_NO_THROW(check_inputs(model, request.inputs));
    EXPECT_EQ(inference_reply("model", request, request.inputs).status, 200);
  };
  testing::fuzz(seeds, decode_and_echo, 20'000);

  const ModelHeader one_input = model_with({{"a", float16, Shape{-1, 2, -1}}});
  testing::fuzz({testing::fuzz_input("12345678")}, [&](Bytes bytes) {
    EXPECT_EQ(decode_request(as_text(bytes), 0, one_input).inputs.at("a").byte_size(),
              bytes.size());
  });
}

}  // namespace
}  // namespace ferry::serve
