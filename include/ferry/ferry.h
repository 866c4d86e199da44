// All of ferry's C++ interface.
#pragma once

#include "ferry/accuracy.h"
#include "ferry/bundle.h"
#include "ferry/convert.h"
#include "ferry/deploy.h"
#include "ferry/detection.h"
#include "ferry/error.h"
#include "ferry/image.h"
#include "ferry/inspect.h"
#include "ferry/model.h"
#include "ferry/optimize.h"
#include "ferry/prune.h"
#include "ferry/quantize.h"
#include "ferry/recipe.h"
#include "ferry/simplify.h"
#include "ferry/tensor.h"
#include "ferry/verify.h"
