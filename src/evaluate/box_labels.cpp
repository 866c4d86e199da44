#include "evaluate/box_labels.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "data/csv.h"
#include "data/label_table.h"
#include "formats/unicode.h"
#include "os/system.h"

namespace ferry::evaluation {
namespace {

namespace fs = std::filesystem;
using Labels = std::vector<std::optional<ImageBoxes>>;

constexpr int most_classes = 1 << 16;

/// At the top of the data, or in a folder "annotations" there.
std::vector<std::string> find_coco_files(const Dataset& data) {
  if (!data.sources.coco_files.empty() || !data.sources.folders.empty())
    return data.sources.coco_files;
  std::vector<std::string> files;
  for (const fs::path root : data.roots) {
    for (const fs::path& folder : {root, root / "annotations"}) {
      for (const fs::path& path : list_folder(folder)) {
        if (is_coco_file(path)) files.push_back(path.string());
      }
    }
  }
  return files;
}

int checked_class(double number, const Setting& setting, const std::string& place) {
  const std::size_t count = setting.classes.has_names() ? setting.classes.count() : most_classes;
  if (number < 0 || number >= count || number != std::floor(number))
    refuse("{}: the class is {}, but the model's are numbered from 0 to {}", place, number,
           count - 1);
  return static_cast<int>(number);
}

void read_coco(const std::string& path, const Setting& setting, Labels& labels) try {
  using Json = nlohmann::json;
  const Json json = Json::parse(read_file(path));
  const verification::ImageIndex index(setting.data.titles);
  std::map<std::string, ImageBoxes*> images;
  for (const Json& image : json.at("images")) {
    const std::string name = image.at("file_name");
    const auto match = index.find(name, absolute_path(path).parent_path());
    if (match.is_ambiguous)
      refuse("{}: several images are named \"{}\"; name only its folder as the data", path, name);
    if (match.parts == 0) {
      setting.absent.push_back(fmt::format("{}: there is no image {}", path, name));
      continue;
    }
    if (labels[match.image])
      refuse("{}: labels {} a second time; name the right file with --labels", path, name);
    const Json& id = image.at("id");
    images[id.dump()] = &labels[match.image].emplace(
        ImageBoxes{.order = id.is_number() ? id.get<std::int64_t>() : 0});
  }
  std::map<std::int64_t, std::string> names;
  for (const Json& category : json.at("categories")) names[category.at("id")] = category.at("name");
  if (!setting.classes.has_names())
    setting.warnings.push_back("the model has no class names, so the ids of the categories in " +
                               path + " are taken as its classes");
  for (const Json& object : json.at("annotations")) {
    const auto image = images.find(object.at("image_id").dump());
    if (image == images.end()) continue;
    const std::int64_t category = object.at("category_id");
    const auto [x, y, width, height] = object.at("bbox").get<std::array<double, 4>>();
    const Json crowd = object.value("iscrowd", Json(0));
    image->second->boxes.push_back({setting.classes.has_names()
                                        ? setting.class_named(names[category], path)
                                        : checked_class(category, setting, path),
                                    x, y, width, height, crowd == 1 || crowd == true});
  }
} catch (const nlohmann::json::exception& error) {
  const std::string_view reason = error.what();
  refuse("{}: is not in COCO's format for boxes: {:.200}", path,
         as_valid_utf8(reason.substr(reason.find("] ") + 2)));
}

TrueBox box_in(const verification::CsvRow& row, bool has_keypoints, const Setting& setting,
               const std::string& place) {
  std::vector<double> numbers;
  for (const std::string& cell : row.cells) {
    if (!number_in(cell)) refuse("{}: has \"{}\", expected a number", place, cell);
    numbers.push_back(*number_in(cell));
  }
  const bool is_polygon = numbers.size() > 6 && numbers.size() % 2 == 1 && !has_keypoints;
  if (numbers.size() < 5 || (numbers.size() > 5 && !is_polygon && !has_keypoints))
    refuse("{}: has {} numbers, expected a class, the centre's x and y, a width and a height",
           place, numbers.size());
  if (std::ranges::max(std::span(numbers).subspan(1, 4)) > 2)
    refuse("{}: is in pixels, expected fractions of the image", place);
  const int index = checked_class(numbers[0], setting, place);
  if (!is_polygon)
    return {index, numbers[1] - numbers[3] / 2, numbers[2] - numbers[4] / 2, numbers[3],
            numbers[4]};
  std::array<std::vector<double>, 2> axes;
  for (std::size_t i = 1; i < numbers.size(); ++i) axes[1 - i % 2].push_back(numbers[i]);
  const auto [left, right] = std::ranges::minmax(axes[0]);
  const auto [top, bottom] = std::ranges::minmax(axes[1]);
  return {index, left, top, right - left, bottom - top};
}

ImageBoxes read_yolo(const fs::path& path, bool has_keypoints, const Setting& setting) try {
  ImageBoxes image{.is_in_fractions = true};
  std::string text = path.empty() ? "" : read_text_file(path);
  std::ranges::replace(text, '\t', ' ');
  for (const verification::CsvRow& row : verification::parse_csv(text, ' '))
    image.boxes.push_back(
        box_in(row, has_keypoints, setting, fmt::format("{}: line {}", path.string(), row.line)));
  return image;
} catch (const Error& error) {
  return {.problem = error.what()};
}

}  // namespace

Labels read_box_labels(const Setting& setting, bool has_keypoints) {
  Labels labels(setting.data.titles.size());
  const std::vector<std::string> coco_files = find_coco_files(setting.data);
  for (const std::string& path : coco_files) read_coco(path, setting, labels);
  if (!coco_files.empty()) return labels;

  std::vector<fs::path> files(labels.size());
  for (std::size_t i = 0; i < files.size(); ++i)
    files[i] = companion_of(setting.data, i, ".txt", std::array<std::string_view, 1>{"labels"});
  if (std::ranges::all_of(files, &fs::path::empty)) return labels;
  // An image with no file has no objects.
  for (std::size_t i = 0; i < files.size(); ++i)
    labels[i] = read_yolo(files[i], has_keypoints, setting);
  std::ranges::move(orphans_beside(files), std::back_inserter(setting.absent));
  return labels;
}

}  // namespace ferry::evaluation
