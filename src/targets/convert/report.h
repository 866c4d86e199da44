#pragma once

#include "targets/ncnn/report.h"
#include "targets/rknn/convert.h"

namespace ferry::conversion {

inline std::string to_text(const ConvertReport& report) {
  return report.soc.empty() ? ncnn::to_text(report) : rknn::to_text(report);
}

}  // namespace ferry::conversion
