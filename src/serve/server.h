// `ferry serve`: the Open Inference Protocol over HTTP. See docs/serve.md.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "serve/settings.h"

namespace ferry::serve {

struct ModelSummary {
  std::string name;
  std::string provider;
  std::size_t largest_batch = 0;  ///< 0 if its requests are not batched.
  std::string batch_problem;      ///< Why they are not.
  bool takes_images = false;
  bool takes_texts = false;
};

/// Loads and checks the models as a server would, and serves nothing.
std::vector<ModelSummary> check_models(const Settings& settings);

class Server {
 public:
  /// Listens at once, and returns when the models have loaded. Until then it is live, not ready.
  explicit Server(Settings settings);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  /// Stops listening, and finishes what was accepted.
  ~Server();

  std::string url() const;
  std::vector<ModelSummary> models() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ferry::serve
