// Tensors from a file: raw, typed, sparse or external.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "os/mapped_file.h"

namespace ferry::ir {

constexpr int most_nesting = 16;

/// Where a model's bytes and weights come from.
struct Source {
  std::filesystem::path file;    ///< Empty for a model in memory.
  std::filesystem::path folder;  ///< Of external data; empty if there may be none.
  std::shared_ptr<const void> owner;
  const MappedFile* mapping = nullptr;  ///< The owner, if it is one.
  bool is_outline = false;              ///< See read_outline().
  /// The weights that stayed in memory while libonnx worked on the rest.
  const std::vector<StoredTensor>* held_back = nullptr;
};

class TensorReader {
 public:
  enum class Kind { training, function, graph, node, attribute, sparse, tensor };

  explicit TensorReader(Source source) : source_(std::move(source)) {}

  StoredTensor read(Bytes message);
  StoredTensor read_sparse(Bytes message);

  /// A message that the IR keeps encoded, with its tensors checked and any external data inside.
  std::string self_contained(Bytes message, Kind kind, int level = 0);

  std::vector<std::filesystem::path> files_read() const;

 private:
  struct Parts;

  void read_external(const Parts& parts, StoredTensor& tensor);
  const std::shared_ptr<const MappedFile>& open(const std::string& location);

  Source source_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
};

}  // namespace ferry::ir
