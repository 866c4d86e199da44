// The JSON that the server writes.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "serve/http.h"
#include "serve/request.h"

namespace ferry {
struct Answer;
}

namespace ferry::serve {

Reply error_reply(const HttpError& refusal);

/// What `answer` returns, or the reply to what it throws.
Reply reply_or_error(const std::function<Reply()>& answer);

Reply server_reply();
Reply model_ready_reply(const std::string& model);
Reply metadata_reply(const ModelHeader& model);
/// In the form of Triton's model configuration. `largest_batch` is 0 if it is not batched.
Reply configuration_reply(const ModelHeader& model, std::size_t largest_batch);

struct IndexEntry {
  std::string name;
  bool is_ready = false;
  bool takes_images = false;
};
Reply index_reply(const std::vector<IndexEntry>& models);

Reply inference_reply(const std::string& model, const InferenceRequest& request,
                      const Tensors& outputs);
/// Merges the answer into a reply that is one JSON object.
void add_answer(Reply& reply, const Answer& answer);
Reply image_reply(const std::string& model, const Answer& answer);

}  // namespace ferry::serve
