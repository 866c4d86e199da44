// Tables of each image's class, as people save them.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "data/class_names.h"

namespace ferry::verification {

/// Finds images by the end of their paths, whatever the letter case and the slashes.
class ImageIndex {
 public:
  struct Match {
    std::size_t image = 0;
    std::size_t parts = 0;  ///< How many of the cell's last parts are the path's; 0 if none is.
    bool is_whole = false;  ///< That is all of them.
    bool has_extension = false;
    bool is_ambiguous = false;
  };

  explicit ImageIndex(const std::vector<std::string>& paths);

  /// Of several that match, one that the cell leads to from `folder` is taken.
  Match find(std::string_view cell, const std::filesystem::path& folder) const;

 private:
  std::unordered_map<std::string, std::size_t> by_path_;
  std::unordered_map<std::string, Match> by_ending_;
};

/// A table without its column of images.
struct ImageTable {
  struct Row {
    std::size_t line = 0;
    std::size_t image = 0;
    std::vector<std::string> cells;
  };

  std::vector<std::string> header;  ///< Empty if it has none.
  std::vector<Row> rows;
  std::vector<Row> absent;  ///< Those for images that are nowhere. Their one cell is the name.
};

ImageTable read_image_table(const std::filesystem::path& path, const ImageIndex& images);

struct LabelRow {
  std::size_t line = 0;
  std::size_t image = 0;
  std::string label;  ///< As it is written; never empty.
};

/// One row for each image that the table gives a class. The separator and the two columns are
/// told by what the cells hold, so titles, headers and other columns do no harm. Refuses a table
/// that can be read in two ways.
std::vector<LabelRow> read_label_table(const std::filesystem::path& path, const ImageIndex& images,
                                       const ClassNames& classes);

}  // namespace ferry::verification
