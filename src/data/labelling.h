// Gives the images of `--data` their classes.
#pragma once

#include <string>
#include <vector>

#include "data/class_names.h"
#include "data/samples.h"

namespace ferry::verification {

/// What `--labels` names, told apart by content.
struct LabelFiles {
  std::string names;                ///< The file of class names, or empty.
  std::vector<std::string> tables;  ///< Those that give images' classes.
};

LabelFiles sort_label_files(const std::vector<std::string>& paths);

/// The .csv and .tsv files at the top of the folders.
std::vector<std::string> tables_in(const std::vector<std::string>& folders);

/// From `tables`; or else from the tables in the folders of `data`; or else from the names of the
/// images' folders. Refuses class names that the model does not know. If it knows none, and the
/// data has as many as it has classes, they are numbered in sorted order and returned.
std::vector<std::string> label_images(std::vector<Sample>& samples,
                                      const std::vector<std::string>& data,
                                      const std::vector<std::string>& tables,
                                      const ClassNames& classes,
                                      std::vector<std::string>& warnings);

/// Whether that would give each of the images in `data` one class. None is opened.
bool has_one_class_each(const std::vector<std::string>& data,
                        const std::vector<std::string>& tables, const ClassNames& classes);

}  // namespace ferry::verification
