#include "serve/server.h"

#include <deque>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "os/socket.h"
#include "os/system.h"
#include "serve/routes.h"

namespace ferry::serve {
namespace {

constexpr std::chrono::milliseconds time_between_looks{250};
constexpr std::size_t smallest_burst = 16;

std::deque<ServedModel> name_models(const Settings& settings) {
  std::deque<ServedModel> models;
  for (const std::filesystem::path& path : settings.models) {
    const ServedModel& added = models.emplace_back(path, settings);
    for (const ServedModel& other : models) {
      if (&other == &added || other.name() != added.name()) continue;
      refuse(
          "{} and {} would both be served as \"{}\"; rename one, link to it by another name, "
          "or name the folder of a model.onnx",
          other.path().string(), path.string(), added.name());
    }
  }
  return models;
}

std::vector<ModelSummary> summarize(const std::deque<ServedModel>& models) {
  std::vector<ModelSummary> summaries;
  for (const ServedModel& served : models) {
    const std::shared_ptr<const LoadedModel> model = served.current();
    summaries.push_back({served.name(), model->provider(), model->runner().largest_batch,
                         model->rehearsal().batch_problem, model->takes_images(),
                         model->takes_texts()});
  }
  return summaries;
}

void load_all(std::deque<ServedModel>& models) {
  for (ServedModel& model : models) {
    log::detail(fmt::format("loading {}", model.path().string()));
    model.load();
  }
}

std::size_t count_accepted(std::deque<ServedModel>& models) {
  std::size_t count = 0;
  for (ServedModel& model : models) count += model.accepted();
  return count;
}

void watch(const std::stop_token& stop, std::deque<ServedModel>& models) {
  bool had_crowd = false;
  while (!stop.stop_requested()) {
    for (ServedModel& model : models) {
      model.reload_if_changed(stop);
      model.current()->release_memory_if_idle();
    }
    // Trim the heap only after a burst: a lone request is faster if it reuses the last one's pages.
    const std::size_t accepted = count_accepted(models);
    had_crowd = had_crowd || accepted >= smallest_burst;
    if (accepted == 0 && std::exchange(had_crowd, false)) return_free_memory();
    std::this_thread::sleep_for(time_between_looks);
  }
}

}  // namespace

std::vector<ModelSummary> check_models(const Settings& settings) {
  std::deque<ServedModel> models = name_models(settings);
  load_all(models);
  return summarize(models);
}

class Server::State {
 public:
  explicit State(Settings given)
      : settings(std::move(given)),
        models(name_models(settings)),
        routes(models, settings),
        http(settings.host, settings.port,
             std::chrono::milliseconds(static_cast<long>(1000 * settings.timeout_seconds)),
             [this](HttpRequest& request) { return routes.answer(request); }) {
    load_all(models);
    watcher = std::jthread(watch, std::ref(models));
  }

  const Settings settings;
  std::deque<ServedModel> models;
  Routes routes;
  std::jthread watcher;
  HttpServer http;  // Last, so that it is the first to stop.
};

Server::Server(Settings settings) {
  if (settings.host.empty()) refuse("--host is empty; give an address, or 0.0.0.0 for all of them");
  if (settings.token.empty() && !is_loopback(settings.host) && !settings.may_be_open) {
    refuse(
        "anybody who can reach {} could use the models; set a token with --token-file or "
        "FERRY_TOKEN, or allow that with --no-auth",
        settings.host);
  }
  if (settings.memory == 0) settings.memory = available_memory_bytes() / 2;
  state_ = std::make_unique<State>(std::move(settings));
}

Server::~Server() { state_->watcher.request_stop(); }

std::string Server::url() const {
  const std::string& host = state_->settings.host;
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return fmt::format("http://{}:{}", is_ipv6 ? "[" + host + "]" : host, state_->http.port());
}

std::vector<ModelSummary> Server::models() const { return summarize(state_->models); }

}  // namespace ferry::serve
