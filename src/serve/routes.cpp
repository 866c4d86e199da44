#include "serve/routes.h"

#include <fmt/ranges.h>

#include <chrono>

#include "base/error.h"
#include "base/log.h"
#include "os/socket.h"
#include "serve/hosts.h"
#include "serve/inference.h"
#include "serve/page.h"
#include "serve/replies.h"
#include "serve/token.h"

namespace ferry::serve {
namespace {

/// Takes the first part off a path such as "a/b/c".
std::string_view take_part(std::string_view& path) {
  const std::string_view part = path.substr(0, path.find('/'));
  path.remove_prefix(std::min(part.size() + 1, path.size()));
  return part;
}

Reply only(std::string_view method, const HttpRequest& request,
           const std::function<Reply()>& answer) {
  if (request.method() == method || (method == "GET" && request.method() == "HEAD")) {
    return answer();
  }
  Reply reply = error_reply(
      {405, fmt::format("{} takes {}, not {}", request.path(), method, request.method())});
  reply.headers["Allow"] = method;
  return reply;
}

[[noreturn]] void refuse_path(const HttpRequest& request) {
  throw HttpError(404,
                  fmt::format("there is nothing at {}; a model answers at /v2/models/NAME/infer",
                              request.path()));
}

std::shared_ptr<const LoadedModel> loaded(const ServedModel& served) {
  std::shared_ptr<const LoadedModel> model = served.current();
  if (!model) throw HttpError(503, fmt::format("{}: is still loading; try again", served.name()));
  return model;
}

Reply page() {
  return {.type = "text/html; charset=utf-8",
          .body = std::string(page_html),
          .headers = {{"Content-Security-Policy",
                       "default-src 'none'; connect-src 'self'; img-src blob: data:; "
                       "script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
                       "frame-ancestors 'none'"}}};
}

Reply infer_and_count(ServedModel& served, HttpRequest& request, Admission& admission) {
  const auto start = std::chrono::steady_clock::now();
  Reply reply = reply_or_error([&] {
    loaded(served);
    return infer(served, request, admission);
  });
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  served.metrics().count_request(reply.status, time.count());
  if (log::is_verbose()) {
    log::detail(
        fmt::format("{}: {} after {:.1f} ms", served.name(), reply.status, 1e3 * time.count()));
  }
  return reply;
}

}  // namespace

Routes::Routes(std::deque<ServedModel>& models, const Settings& settings)
    : models_(models),
      settings_(settings),
      is_on_loopback_(is_loopback(settings.host)),
      admission_(settings) {}

Reply Routes::answer(HttpRequest& request) {
  if (is_on_loopback_) check_host_and_origin(request, settings_.allowed_hosts);
  const std::string_view path = request.path();
  // No token needed: health probes have none, and the page prompts for one.
  if (path == "/v2/health/live")
    return only("GET", request, [] { return Reply{.body = R"({"live":true})"}; });
  if (path == "/v2/health/ready") return only("GET", request, [&] { return readiness(); });
  if (path == "/") return only("GET", request, page);

  check_token(request);
  if (constexpr std::string_view models = "/v2/models/"; path.starts_with(models)) {
    return answer_about_model(request, path.substr(models.size()));
  }
  if (path == "/v2" || path == "/v2/") return only("GET", request, server_reply);
  if (path == "/v2/repository/index") return only("POST", request, [&] { return index(); });
  if (path == "/metrics") return only("GET", request, [&] { return metrics(); });
  refuse_path(request);
}

void Routes::check_token(const HttpRequest& request) const {
  if (settings_.token.empty()) return;
  const std::optional<std::string> authorization = request.header("Authorization");
  if (authorization && bears_token(*authorization, settings_.token)) return;
  throw HttpError(401, fmt::format("the token is {}; send the header Authorization: Bearer TOKEN",
                                   authorization ? "wrong" : "missing"));
}

ServedModel& Routes::model_named(std::string_view name) const {
  std::vector<std::string_view> names;
  for (ServedModel& model : models_) {
    if (model.name() == name) return model;
    names.push_back(model.name());
  }
  throw HttpError(404, fmt::format("there is no model \"{}\"; this server has {}", name,
                                   fmt::join(names, ", ")));
}

Reply Routes::answer_about_model(HttpRequest& request, std::string_view path) {
  ServedModel& served = model_named(take_part(path));
  if (path.starts_with("versions/")) {
    take_part(path);
    if (const std::string_view version = take_part(path); version != "1") {
      throw HttpError(404, fmt::format("{}: has no version \"{}\"; its only version is 1",
                                       served.name(), version));
    }
  }
  if (path == "infer" || path == "texts") {
    return only("POST", request, [&] { return infer_and_count(served, request, admission_); });
  }
  if (!path.empty() && path != "ready" && path != "config") refuse_path(request);
  return only("GET", request, [&] {
    const std::shared_ptr<const LoadedModel> model = loaded(served);
    if (path == "ready") return model_ready_reply(served.name());
    if (path == "config")
      return configuration_reply(model->header(), model->runner().largest_batch);
    return metadata_reply(model->header());
  });
}

Reply Routes::readiness() const {
  for (const ServedModel& model : models_) loaded(model);
  return {.body = R"({"ready":true})"};
}

Reply Routes::index() const {
  std::vector<IndexEntry> entries;
  for (const ServedModel& served : models_) {
    const std::shared_ptr<const LoadedModel> model = served.current();
    entries.push_back({served.name(), model != nullptr, model && model->takes_images()});
  }
  return index_reply(entries);
}

Reply Routes::metrics() const {
  std::vector<ModelReading> readings;
  readings.reserve(models_.size());
  for (ServedModel& model : models_) {
    readings.push_back(
        {model.name(), model.accepted(), model.metrics().counts(), model.batcher_counts()});
  }
  return {.type = "text/plain; version=0.0.4; charset=utf-8", .body = metrics_text(readings)};
}

}  // namespace ferry::serve
