#pragma once

#include <deque>

#include "c_api/boundary.h"
#include "model/predictor.h"

struct ferry_model {
  ferry_model(const ferry::ModelFile& file, const ferry::Options& options);

  ferry::Predictor predictor;
  ferry_model_info info{sizeof(ferry_model_info)};

 private:
  const ferry_port* const* describe(const std::vector<ferry::TensorInfo>& infos);

  // What `info` points into.
  ferry_recipe recipe_;
  std::deque<ferry_port> ports_;
  std::deque<std::vector<const ferry_port*>> port_lists_;
  std::deque<ferry::detail::TextList> text_lists_;
};
