// Lets work begin when there is memory for it, and keeps large requests from holding up small ones.
#pragma once

#include <deque>
#include <string>

#include "serve/cost.h"
#include "serve/http.h"
#include "serve/quota.h"
#include "serve/settings.h"

namespace ferry::serve {

class Admission {
 public:
  explicit Admission(const Settings& settings);

  /// Refuses work that could never be admitted. `what` is as in "an image of 9000x9000".
  void check(const Cost& cost, const std::string& what) const;

  /// Each waits its turn, but throws once the client has gone.
  Quota::Share take_memory(const Cost& cost, HttpRequest& request);
  Quota::Share take_decoder(const Cost& cost, HttpRequest& request);

 private:
  /// The memory that a request must leave free for smaller size classes.
  std::size_t spare_memory(const Cost& cost) const;

  Quota memory_;
  double most_seconds_;
  std::deque<Quota> decoders_;  // By size class.
};

}  // namespace ferry::serve
