#include "embedding_matrix.h"

#include "base/error.h"
#include "base/text.h"
#include "formats/npy.h"

namespace ferry::cli {

EmbeddingMatrix::EmbeddingMatrix(const std::filesystem::path& path, OutputWriter writer)
    : path_(path),
      names_path_(std::filesystem::path(path).replace_extension(".names.txt")),
      writer_(std::move(writer)) {
  writer_.check(path_);
  writer_.check(names_path_);
}

void EmbeddingMatrix::add(const RunResult& result) {
  if (!result.error.empty()) return;
  if (result.answers.empty() || result.answers.front().found.type() != typeid(Embedding)) {
    refuse(
        "{}: is for embeddings, and the model gives none; add --task embed, or give --save a "
        "folder",
        path_.string());
  }
  for (const Answer& answer : result.answers) {
    const auto& row = answer.as<Embedding>();
    if (rows_ * row.size() != values_.size())
      fail("{}: its vector has {} numbers, and those before it {}", result.input, row.size(),
           values_.size() / rows_);
    values_.insert(values_.end(), row.begin(), row.end());
    names_ += printable(result.input) + '\n';
    ++rows_;
  }
}

std::string EmbeddingMatrix::write() const {
  if (rows_ == 0) fail("{}: was not written, since no input gave a vector", path_.string());
  const Tensor matrix = Tensor::view(values_.data(), {rows_, std::ssize(values_) / rows_});
  write_npy(path_, matrix, writer_);
  writer_.write({{names_path_, {as_bytes(names_)}}});
  return fmt::format("wrote {} of {} to {}, and their names to {}", counted(rows_, "vector"),
                     matrix.shape()[1], path_.string(), names_path_.string());
}

}  // namespace ferry::cli
