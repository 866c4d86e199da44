// Gives the pictures of `--data` their classes.
#pragma once

#include <string>
#include <vector>

#include "verify/class_names.h"
#include "verify/samples.h"

namespace ferry::verification {

/// What `--labels` names, told apart by content.
struct LabelFiles {
  std::string names;                ///< The file of class names, or empty.
  std::vector<std::string> tables;  ///< Those that give pictures' classes.
};

LabelFiles sort_label_files(const std::vector<std::string>& paths);

/// The .csv and .tsv files at the top of the folders.
std::vector<std::string> tables_in(const std::vector<std::string>& folders);

/// From `tables`; or else from the tables in the folders of `data`; or else
/// from the names of the pictures' folders. Refuses a table with a class that the model lacks.
void label_pictures(std::vector<Sample>& samples, const std::vector<std::string>& data,
                    const std::vector<std::string>& tables, const ClassNames& classes,
                    std::vector<std::string>& warnings);

}  // namespace ferry::verification
