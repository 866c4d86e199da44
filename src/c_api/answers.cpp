#include "c_api/model.h"
#include "image/recipe.h"

namespace ferry::c_api {
namespace {

class OwnedAnswer : public ferry_answer {
 public:
  explicit OwnedAnswer(Answer answer)
      : ferry_answer{
            .struct_size = sizeof(ferry_answer), .width = answer.width, .height = answer.height},
        kept_(std::move(answer.found)) {
    add_if_it_is<std::vector<Prediction>>();
    add_if_it_is<std::vector<Measurement>>();
    add_if_it_is<std::vector<Detection>>();
    add_if_it_is<std::vector<Pose>>();
    add_if_it_is<std::vector<OrientedDetection>>();
    add_if_it_is<Segmentation>();
    add_if_it_is<Embedding>();
    for (const ferry_item& item : items_) pointers_.push_back(&item);
    item_count = pointers_.size();
    items = pointers_.data();
  }

 private:
  template <typename Found>
  void add_if_it_is() {
    if (const Found* found = std::any_cast<Found>(&kept_)) add(*found);
  }

  ferry_item& add(int index, const std::string& label, double value, Box box = {}) {
    return items_.emplace_back(ferry_item{sizeof(ferry_item),
                                          label.c_str(),
                                          label.size(),
                                          value,
                                          {box.x0, box.y0, box.x1, box.y1},
                                          index});
  }

  void add(const Prediction& found) { add(found.index, found.label, found.probability); }
  void add(const Measurement& found) { add(found.index, found.label, found.value); }
  void add(const Segmentation::Segment& found) {
    add(found.index, found.label, static_cast<double>(found.pixels), found.box);
  }

  void add(const Detection& found) {
    ferry_item& item = add(found.index, found.label, found.score, found.box);
    if (!found.mask) return;
    item.has_mask = 1;
    item.mask_x = found.mask->x;
    item.mask_y = found.mask->y;
    item.mask_width = found.mask->width;
    item.mask_height = found.mask->height;
    item.mask = found.mask->pixels.data();
  }

  void add(const Pose& found) {
    static_assert(sizeof(Keypoint) == 3 * sizeof(float));
    ferry_item& item = add(found.index, found.label, found.score, found.box);
    item.keypoint_count = found.keypoints.size();
    item.keypoints = &found.keypoints.front().x;
  }

  void add(const OrientedDetection& found) {
    const OrientedBox& box = found.box;
    std::ranges::copy(std::array{box.x, box.y, box.width, box.height, box.angle},
                      add(found.index, found.label, found.score).oriented_box);
  }

  void add(const Segmentation& found) {
    classes = found.classes.data();
    add(found.segments);
  }

  void add(const Embedding& found) {
    embedding_size = found.size();
    embedding = found.data();
  }

  template <typename Item>
  void add(const std::vector<Item>& found) {
    for (const Item& item : found) add(item);
  }

  std::any kept_;
  std::vector<ferry_item> items_;
  std::vector<const ferry_item*> pointers_;
};

AnswerOptions options_of(const ferry_task_options* pointer) {
  if (pointer == nullptr) return {};
  const ferry_task_options given = versioned(pointer, "options");
  if (given.top < 0) refuse("top is {}, expected 1 or more, or 0 for the default", given.top);
  return {given.top, given.has_threshold != 0 ? std::optional(given.threshold) : std::nullopt,
          given.has_iou != 0 ? std::optional(given.iou) : std::nullopt};
}

std::optional<Recipe::Task> task_of(std::int32_t number) {
  if (number == 0) return std::nullopt;
  if (number == FERRY_RAW) refuse("the task is FERRY_RAW, which has no answer; use ferry_run");
  return choice<Recipe::Task>(number, FERRY_OBB, "task", FERRY_CLASSIFY);
}

std::vector<std::unique_ptr<OwnedAnswer>> owned(std::vector<Answer> answers) {
  std::vector<std::unique_ptr<OwnedAnswer>> made;
  made.reserve(answers.size());
  for (Answer& answer : answers) made.push_back(std::make_unique<OwnedAnswer>(std::move(answer)));
  return made;
}

}  // namespace
}  // namespace ferry::c_api

using namespace ferry;         // NOLINT(google-build-using-namespace)
using namespace ferry::c_api;  // NOLINT(google-build-using-namespace)

ferry_status ferry_predict(const ferry_model* model, int32_t task, const ferry_image* images,
                           size_t count, const ferry_task_options* options,
                           ferry_answer** answers) {
  return hand_over_all(answers, count, [&] {
    const Predictor& predictor = required(model, "model")->predictor;
    std::vector<ImageSource> sources;
    while (sources.size() < count)
      sources.push_back(source_of(versioned(images, "images", sources.size())));
    return owned(predictor.predict(task_of(task), sources, options_of(options)));
  });
}

ferry_status ferry_predict_texts(const ferry_model* model, int32_t task, const ferry_texts* texts,
                                 const ferry_texts* seconds, const ferry_task_options* options,
                                 ferry_answer** answers) {
  std::vector<std::string> firsts;
  if (const ferry_status status =
          guard([&] { firsts = texts_of(versioned(texts, "texts"), "texts"); }))
    return status;
  return hand_over_all(answers, firsts.size(), [&] {
    const Predictor& predictor = required(model, "model")->predictor;
    std::vector<std::string> others;
    if (seconds != nullptr) others = texts_of(versioned(seconds, "seconds"), "seconds");
    if (seconds != nullptr && others.size() != firsts.size())
      refuse("there are {} texts and {} seconds; give one for each", firsts.size(), others.size());
    std::vector<TextView> views(firsts.size());
    for (std::size_t i = 0; i < views.size(); ++i) {
      views[i].first = firsts[i];
      if (seconds != nullptr) views[i].second = others[i];
    }
    return owned(predictor.predict(task_of(task), views, options_of(options)));
  });
}

void ferry_answer_release(ferry_answer* answer) { delete static_cast<OwnedAnswer*>(answer); }
