#include "serve/admission.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/byte_size.h"
#include "os/cpus.h"

namespace ferry::serve {

Admission::Admission(const Settings& settings)
    : memory_(settings.memory),
      most_seconds_(std::max(settings.timeout_seconds, Settings().timeout_seconds)) {
  const int threads = settings.options.threads > 0 ? settings.options.threads : default_threads();
  while (decoders_.size() < size_classes) decoders_.emplace_back(threads);
}

std::size_t Admission::spare_memory(const Cost& cost) const {
  return memory_.limit() / 8 * cost.size_class();
}

void Admission::check(const Cost& cost, const std::string& what) const {
  if (const std::size_t most = memory_.limit() - spare_memory(cost);
      cost.bytes > static_cast<double>(most)) {
    throw HttpError(
        413, fmt::format("{} would need about {}, and the server's --memory allows it {}; "
                         "send a smaller one",
                         what, size_text(static_cast<std::uint64_t>(cost.bytes)), size_text(most)));
  }
  if (cost.seconds > most_seconds_) {
    throw HttpError(413,
                    fmt::format("{} would take about {:.0f} s, and the server's --timeout allows "
                                "{:g}; send a smaller one",
                                what, cost.seconds, most_seconds_));
  }
}

Quota::Share Admission::take_memory(const Cost& cost, HttpRequest& request) {
  Quota::Share share(memory_);
  while (!share.try_take(static_cast<std::size_t>(cost.bytes), spare_memory(cost),
                         client_poll_interval)) {
    request.check_client();
  }
  return share;
}

Quota::Share Admission::take_decoder(const Cost& cost, HttpRequest& request) {
  Quota::Share share(decoders_[cost.size_class()]);
  while (!share.try_take(1, 0, client_poll_interval)) request.check_client();
  return share;
}

}  // namespace ferry::serve
