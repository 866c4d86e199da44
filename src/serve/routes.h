#pragma once

#include <deque>
#include <string>

#include "serve/admission.h"
#include "serve/http.h"
#include "serve/served_model.h"

namespace ferry::serve {

/// Which reply each path gets. A name in a path is only ever compared with the models' names.
class Routes {
 public:
  Routes(std::deque<ServedModel>& models, const Settings& settings);

  Reply answer(HttpRequest& request);

 private:
  void check_token(const HttpRequest& request) const;
  ServedModel& model_named(std::string_view name) const;
  Reply answer_about_model(HttpRequest& request, std::string_view path);
  Reply readiness() const;
  Reply index() const;
  Reply metrics() const;

  std::deque<ServedModel>& models_;
  const Settings& settings_;
  bool is_on_loopback_;
  Admission admission_;
};

}  // namespace ferry::serve
