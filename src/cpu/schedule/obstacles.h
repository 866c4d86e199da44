#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace ferry::cpu {

/// What keeps the engine from running a whole graph.
class Obstacles {
 public:
  void add(const ir::Node& node, const std::string& reason);
  void add(const std::string& reason) { nodes_[{"", reason}]; }

  bool empty() const { return nodes_.empty(); }

  /// `Det "a", "b": ferry has no kernel for it; ...`
  std::string text() const;

 private:
  /// Their names, by operator and reason.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> nodes_;
};

}  // namespace ferry::cpu
