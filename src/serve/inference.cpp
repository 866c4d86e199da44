#include "serve/inference.h"

#include <charconv>

#include "base/error.h"
#include "image/decode/decode.h"
#include "image/geometry.h"
#include "serve/replies.h"
#include "serve/request.h"

namespace ferry::serve {
namespace {

constexpr std::size_t longest_short_json = 64 << 10;

template <typename T>
T number_of(const std::string& name, const std::string& text, T least, T most) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() ||
      !(value >= least && value <= most)) {
    refuse("{} is \"{}\", expected a number from {} to {}", name, text, least, most);
  }
  return value;
}

AnswerOptions answer_options(const HttpRequest& request) {
  AnswerOptions options;
  for (const auto& [name, text] : request.query()) {
    if (name == "top") {
      options.top = number_of(name, text, 1, 1'000'000);
    } else if (name == "threshold") {
      options.threshold = number_of(name, text, 0.0, 1.0);
    } else if (name == "iou") {
      options.iou = number_of(name, text, 0.0, 1.0);
    } else {
      refuse("the query has \"{}\", expected top, threshold or iou", name);
    }
  }
  return options;
}

/// By the content first: curl calls every body a form, and some clients call every body JSON.
bool holds_picture(const HttpRequest& request, std::string_view body, const LoadedModel& model) {
  if (is_picture(as_bytes(body))) return true;
  const std::size_t start = body.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (start == std::string_view::npos || body[start] == '{' || body[start] == '[') return false;
  const std::string type = request.header("Content-Type").value_or("");
  return type.starts_with("image/") ||
         (model.takes_pictures() && !type.starts_with("application/json"));
}

Reply answer_picture(ServedModel& served, const LoadedModel& model, std::string_view body,
                     const AnswerOptions& options, Quota& decoders) {
  const PictureFeeder& feeder = model.feeder();
  Geometry geometry;
  Tensor picture;
  {
    Quota::Share decoder(decoders);
    decoder.wait_and_take(1);
    const Image image = decode_named_image(as_bytes(body), feeder.recipe().decode, "the body");
    geometry = geometry_of(image.width, image.height, feeder.recipe());
    picture = feeder.prepare(image);
  }
  Tensors outputs = served.batcher().run(model.runner(), feeder.make_batch({&picture, 1}));
  for (auto& [name, output] : outputs) {
    const std::size_t copies = feeder.fixed_batch();
    if (copies > 1 && has_rows(output, copies)) output = row_of(output, 0);
  }
  if (!model.reader()) {
    return inference_reply(served.name(), {.outputs = all_outputs(model.header(), false)}, outputs);
  }
  return picture_reply(served.name(), model.reader()->read(outputs, geometry, options));
}

Reply answer_tensors(ServedModel& served, const LoadedModel& model, std::string_view body,
                     std::optional<std::size_t> json_length, Quota& decoders) {
  const InferenceRequest request = about(served.name(), [&] {
    Quota::Share decoder(decoders);
    if (json_length.value_or(body.size()) > longest_short_json) decoder.wait_and_take(1);
    return decode_request(body, json_length, model.header());
  });
  return inference_reply(served.name(), request,
                         served.batcher().run(model.runner(), request.inputs));
}

}  // namespace

Reply infer(ServedModel& served, HttpRequest& request, Quota& decoders) {
  const auto full = [&] {
    return Refusal(503, fmt::format("{}: its queue of {} requests is full; try again",
                                    served.name(), served.places().limit()));
  };
  // A body that would find no place is not kept, and one that is slow to come holds none.
  if (served.places().used() == served.places().limit()) throw full();
  std::optional<std::size_t> json_length;
  if (const auto text = request.header(json_length_header)) {
    json_length = number_of<std::size_t>(json_length_header, *text, 0, largest_body);
  }
  const std::string_view body = request.read_body(json_length.value_or(0));
  Quota::Share place(served.places());
  if (!place.try_take(1)) throw full();

  const std::shared_ptr<const LoadedModel> model = served.current();
  if (!json_length && holds_picture(request, body, *model)) {
    return answer_picture(served, *model, body, answer_options(request), decoders);
  }
  return answer_tensors(served, *model, body, json_length, decoders);
}

}  // namespace ferry::serve
