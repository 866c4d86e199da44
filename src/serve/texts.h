// Texts as a request's body, and their answers as the reply.
#pragma once

#include <optional>
#include <string_view>

#include "serve/http.h"
#include "serve/loaded_model.h"

namespace ferry::serve {

struct TextRequest {
  std::optional<std::string> query;  ///< Then each text is the second of a pair with it.
  std::vector<std::string> texts;
  bool is_list = false;
};

/// From {"texts": [...]}, with or without a "query".
TextRequest parse_text_list(std::string_view body);

/// In a list, a bad text gets an error in its place. An HttpError from `run` ends the request.
Reply answer_texts(const LoadedModel& model, const TextRequest& request,
                   const AnswerOptions& options, const TextFeeder::Run& run);

}  // namespace ferry::serve
