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

}  // namespace
}  // namespace ferry::c_api

using namespace ferry;         // NOLINT(google-build-using-namespace)
using namespace ferry::c_api;  // NOLINT(google-build-using-namespace)

ferry_status ferry_predict(const ferry_model* model, int32_t task, const ferry_image* images,
                           size_t count, const ferry_task_options* options,
                           ferry_answer** answers) {
  return hand_over_all(answers, count, [&] {
    const Predictor& predictor = required(model, "model")->predictor;
    std::optional<Recipe::Task> wanted;
    if (task != 0) wanted = choice<Recipe::Task>(task, FERRY_REGRESS, "task", FERRY_CLASSIFY);
    std::vector<ImageSource> sources;
    while (sources.size() < count)
      sources.push_back(source_of(versioned(images, "images", sources.size())));
    std::vector<std::unique_ptr<OwnedAnswer>> made;
    for (Answer& answer : predictor.predict(wanted, sources, options_of(options)))
      made.push_back(std::make_unique<OwnedAnswer>(std::move(answer)));
    return made;
  });
}

void ferry_answer_release(ferry_answer* answer) { delete static_cast<OwnedAnswer*>(answer); }
