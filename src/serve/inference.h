#pragma once

#include "serve/admission.h"
#include "serve/http.h"
#include "serve/served_model.h"

namespace ferry::serve {

/// Answers a POST of tensors, or of an image, to a model that has loaded.
Reply infer(ServedModel& served, HttpRequest& request, Admission& admission);

}  // namespace ferry::serve
