#pragma once

#include "serve/http.h"
#include "serve/quota.h"
#include "serve/served_model.h"

namespace ferry::serve {

/// Answers a POST of tensors, or of a picture, to a model that has loaded. `decoders` bounds the
/// pictures and long JSON texts that are decoded at once, since those take far more memory than
/// their bodies.
Reply infer(ServedModel& served, HttpRequest& request, Quota& decoders);

}  // namespace ferry::serve
