#include "cpu/schedule/obstacles.h"

#include <algorithm>

namespace ferry::cpu {

void Obstacles::add(const ir::Node& node, const std::string& reason) {
  const bool is_nameless = node.name().empty() && node.output() != nullptr;
  nodes_[{qualified_op(node), reason}].push_back(is_nameless ? node.output()->name() : node.name());
}

std::string Obstacles::text() const {
  constexpr std::size_t most_named = 3;
  std::string text;
  for (const auto& [cause, names] : nodes_) {
    text.append(text.empty() ? "" : "; ").append(cause.first);
    for (std::size_t i = 0; i < std::min(names.size(), most_named); ++i)
      text.append(i == 0 ? " \"" : ", \"").append(names[i]).append("\"");
    if (names.size() > most_named)
      text.append(" and ").append(std::to_string(names.size() - most_named)).append(" more");
    text.append(names.empty() ? "" : ": ").append(cause.second);
  }
  return text;
}

}  // namespace ferry::cpu
