#include "serve/texts.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "serve/request_parser.h"

namespace ferry::serve {
namespace {

constexpr std::size_t most_texts = 1024;

/// Carries an HttpError past the feeder, which would blame a text for it.
struct Abandoned {
  std::exception_ptr error;
};

}  // namespace

TextRequest parse_text_list(std::string_view body) {
  const RequestParser parser(body);
  const auto& json = parser.tree();
  const auto is_text = [](const auto& value) { return value.is_string(); };
  if (!json.contains("texts") || !json["texts"].is_array() ||
      !std::ranges::all_of(json["texts"], is_text) ||
      json.size() != (json.contains("query") && is_text(json["query"]) ? 2 : 1)) {
    refuse(
        R"(the request is not as expected: {{"texts": ["a", "b"]}}, and for pairs "query": "q" too)");
  }
  if (json["texts"].size() > most_texts)
    throw HttpError(
        413, fmt::format("there are {} texts; send up to {}", json["texts"].size(), most_texts));
  TextRequest request{.is_list = true};
  for (const auto& text : json["texts"]) request.texts.push_back(text.get<std::string>());
  if (json.contains("query")) request.query = json["query"].get<std::string>();
  return request;
}

Reply answer_texts(const LoadedModel& model, const TextRequest& request,
                   const AnswerOptions& options, const TextFeeder::Run& run) {
  const TextFeeder& feeder = model.text_feeder();
  const std::string& name = model.header().name;
  if (!model.reader()) refuse("{}: does not say what its outputs mean; serve it with --task", name);
  Json results = Json::array();
  const auto attempt = [&](std::size_t index, const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      rethrow_if_ours(error);
      if (!request.is_list) throw;
      results[index]["error"] = fmt::format("text {}: {}", index, error.what());
    }
  };
  std::vector<Tokens> tokens;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < request.texts.size(); ++i) {
    attempt(i, [&] {
      const std::string& text = request.texts[i];
      tokens.push_back(
          feeder.prepare(request.query ? TextView{*request.query, text} : TextView{text}));
      places.push_back(i);
    });
  }
  const auto run_or_abandon = [&](const Tensors& inputs) {
    try {
      return run(inputs);
    } catch (const HttpError&) {
      throw Abandoned{std::current_exception()};  // NOLINT(*-exception-baseclass)
    }
  };
  try {
    feeder.run(run_or_abandon, tokens, [&](std::size_t index, const Outcome& outcome) {
      attempt(places[index], [&] {
        if (outcome.error) throw Error(*outcome.error);
        const Answer answer = model.reader()->read(outcome.outputs, {}, options);
        answer.task->add_json(results[places[index]], answer);
      });
    });
  } catch (const Abandoned& abandoned) {
    std::rethrow_exception(abandoned.error);
  }
  Json reply = {{"model_name", name}};
  if (request.is_list) {
    reply["results"] = std::move(results);
  } else {
    reply.update(results[0]);
  }
  return {.body = json_text(reply) + '\n'};
}

}  // namespace ferry::serve
