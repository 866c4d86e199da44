#include "serve/inference.h"

#include <charconv>

#include "base/error.h"
#include "base/tensor.h"
#include "image/decode/decode.h"
#include "image/geometry.h"
#include "image/preprocess.h"
#include "image/view.h"
#include "serve/replies.h"
#include "serve/request.h"
#include "serve/texts.h"
#include "tasks/answer_output.h"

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

std::optional<std::string> parameter_of(const HttpRequest& request, const std::string& name) {
  const auto entry = request.query().extract(name);
  return entry ? std::optional(entry.mapped()) : std::nullopt;
}

/// `other` is the one parameter more that the caller takes.
AnswerOptions answer_options(const HttpRequest& request, std::string_view other) {
  AnswerOptions options;
  for (const auto& [name, text] : request.query()) {
    if (name == "top") {
      options.top = number_of(name, text, 1, 1'000'000);
    } else if (name == "threshold") {
      options.threshold = number_of(name, text, 0.0, 1.0);
    } else if (name == "iou") {
      options.iou = number_of(name, text, 0.0, 1.0);
    } else if (name != other) {
      refuse("the query has \"{}\", expected top, threshold, iou or {}", name, other);
    }
  }
  return options;
}

bool may_be_json(std::string_view body) {
  const std::size_t start = body.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  return start == std::string_view::npos || body[start] == '{' || body[start] == '[';
}

bool holds_text(const HttpRequest& request, std::string_view body, const LoadedModel& model) {
  const std::string type = request.header("Content-Type").value_or("");
  if (!model.takes_texts() || type.starts_with("application/json")) return false;
  // Browsers and some clients label their JSON as text.
  return !may_be_json(body) ||
         (type.starts_with("text/") && body.find("\"inputs\"") == std::string_view::npos);
}

/// Sniffs the content first: curl labels every body a form, and some clients label every one JSON.
bool holds_image(const HttpRequest& request, std::string_view body, const LoadedModel& model) {
  if (is_image(as_bytes(body)) || parameter_of(request, "frame")) return true;
  if (may_be_json(body)) return false;
  const std::string type = request.header("Content-Type").value_or("");
  return type.starts_with("image/") ||
         (model.takes_images() && !type.starts_with("application/json"));
}

HttpError queue_is_full(ServedModel& served) {
  return {503, fmt::format("{}: its queue of {} requests is full; try again", served.name(),
                           served.places({}).limit())};
}

/// The element count after preprocessing. Resizing the short side could enlarge a very thin image
/// without bound, so that is refused.
std::size_t prepared_elements(ImageSize size, const Recipe& recipe, const std::string& what) {
  constexpr std::size_t most_squares = 16, always_allowed = 3 << 20;
  const auto elements_for = [&](int width, int height) {
    return byte_size_of(ElementType::uint8, preprocessed_shape(width, height, recipe));
  };
  const std::size_t elements =
      about("the body", [&] { return elements_for(size.width, size.height); });
  if (elements <= std::max(always_allowed, std::size_t{3} * size.width * size.height))
    return elements;
  const int side = std::min(size.width, size.height);
  if (elements <= most_squares * elements_for(side, side)) return elements;
  throw HttpError(
      413, fmt::format("{} is so thin that the recipe would enlarge it to {}; cut it into pieces",
                       what, describe(preprocessed_shape(size.width, size.height, recipe))));
}

class Inference {
 public:
  Inference(ServedModel& served, HttpRequest& request, Admission& admission)
      : served_(served), model_(served.current()), request_(request), admission_(admission) {}

  const LoadedModel& model() const { return *model_; }

  Reply answer_image(std::string_view body) {
    const AnswerOptions options = answer_options(request_, "frame");
    const ImageFeeder& feeder = model_->feeder();
    std::optional<ImageView> frame;
    if (const auto format = parameter_of(request_, "frame"))
      frame = checked_view(frame_in(as_bytes(body), parse_frame_format(*format)));
    const ImageSize size =
        frame ? ImageSize{frame->width, frame->height} : stored_size(as_bytes(body), "the body");
    const std::string what = fmt::format("an image of {}x{}", size.width, size.height);
    const std::size_t copies = std::max<std::size_t>(feeder.fixed_batch(), 1);
    Cost decoding = cost_of_decoding(size);
    if (feeder.recipe().window) {
      const Geometry padded = geometry_of(size.width, size.height, feeder.recipe());
      decoding = decoding + cost_of_decoding({padded.x.source, padded.y.source, size.is_deep});
    }
    const Cost running =
        model_->cost_of_run(copies * prepared_elements(size, feeder.recipe(), what), 0);
    admission_.check(decoding + running, what);
    const Quota::Share place = take_slot(decoding + running);
    const Quota::Share memory = admission_.take_memory(decoding + running, request_);

    Geometry geometry;
    Tensor prepared;
    {
      const Quota::Share decoder = admission_.take_decoder(decoding, request_);
      Image decoded;
      if (!frame) decoded = decode_named_image(as_bytes(body), feeder.recipe().decode, "the body");
      const ImageView image = frame.value_or(decoded);
      geometry = geometry_of(image.width, image.height, feeder.recipe());
      prepared = feeder.prepare(image);
    }
    Tensors outputs = run(feeder.make_batch({&prepared, 1}), running);
    for (auto& [name, output] : outputs) {
      if (copies > 1 && has_rows(output, copies)) output = row_of(output, 0);
    }
    const std::optional<OutputReader>& reader = model_->reader();
    if (reader && feeder.recipe().task != Recipe::Task::embed) {
      return image_reply(served_.name(), reader->read(outputs, geometry, options));
    }
    Reply reply =
        inference_reply(served_.name(), {.outputs = all_outputs(model_->header(), false)}, outputs);
    if (reader && row_length(outputs.at(reader->row_reader()->output().name).shape())) {
      add_answer(reply, reader->read(outputs, geometry, options));
    }
    return reply;
  }

  Reply answer_text(std::string_view body, bool is_list) {
    const AnswerOptions options = answer_options(request_, "query");
    const std::size_t limit = (is_list ? 4 : 1) * longest_text;
    if (body.size() > limit)
      throw HttpError(
          413, fmt::format("the body has {} bytes, and texts may take {}", body.size(), limit));
    TextRequest texts = is_list ? parse_text_list(body) : TextRequest{.texts = {std::string(body)}};
    if (!texts.query) texts.query = parameter_of(request_, "query");
    if (texts.query && texts.query->size() * texts.texts.size() > 4 * longest_text)
      throw HttpError(413, "the query is too long to pair with so many texts");
    const Quota::Share place = take_slot(cost_of_tokenizing(body.size()));
    return answer_texts(*model_, texts, options, [&](const Tensors& inputs) {
      const std::size_t elements = count_elements(inputs);
      const Cost running = model_->cost_of_run(elements, model_->runner().batched_rows(inputs));
      admission_.check(running, fmt::format("an input of {} elements", elements));
      const Quota::Share memory = admission_.take_memory(running, request_);
      return run(inputs, running);
    });
  }

  Reply answer_tensors(std::string_view body, std::optional<std::size_t> json_length) {
    const Cost parsing = cost_of_parsing(std::min(json_length.value_or(body.size()), body.size()));
    admission_.check(parsing, "this JSON");
    std::optional<Quota::Share> place;
    if (parsing.size_class() > 0) place.emplace(take_slot(parsing));
    const InferenceRequest request = parse(body, json_length, parsing);

    const std::size_t elements = count_elements(request.inputs);
    const Cost running =
        model_->cost_of_run(elements, model_->runner().batched_rows(request.inputs));
    admission_.check(running, fmt::format("an input of {} elements", elements));
    if (!place) place.emplace(take_slot(running));
    const Quota::Share memory = admission_.take_memory(running, request_);
    return inference_reply(served_.name(), request, run(request.inputs, running));
  }

 private:
  Quota::Share take_slot(const Cost& cost) {
    Quota::Share place(served_.places(cost));
    if (!place.try_take(1)) throw queue_is_full(served_);
    return place;
  }

  InferenceRequest parse(std::string_view body, std::optional<std::size_t> json_length,
                         const Cost& cost) {
    std::optional<Quota::Share> memory, decoder;
    if (json_length.value_or(body.size()) > longest_short_json) {
      memory.emplace(admission_.take_memory(cost, request_));
      decoder.emplace(admission_.take_decoder(cost, request_));
    }
    return about(served_.name(),
                 [&] { return decode_request(body, json_length, model_->header()); });
  }

  Tensors run(const Tensors& inputs, const Cost& cost) {
    return served_.batcher(cost).run(model_->runner(), inputs, [this] { request_.check_client(); });
  }

  ServedModel& served_;
  const std::shared_ptr<const LoadedModel> model_;
  HttpRequest& request_;
  Admission& admission_;
};

}  // namespace

Reply infer(ServedModel& served, HttpRequest& request, Admission& admission) {
  // Refuse before reading the body, but take no place yet: a slow upload must not hold one.
  if (served.places({}).used() == served.places({}).limit()) throw queue_is_full(served);
  std::optional<std::size_t> json_length;
  if (const auto text = request.header(json_length_header)) {
    json_length = number_of<std::size_t>(json_length_header, *text, 0, largest_body);
  }
  const std::string_view body = request.read_body(json_length.value_or(0));
  Inference inference(served, request, admission);
  const bool is_list = request.path().ends_with("/texts");
  if (is_list || (!json_length && holds_text(request, body, inference.model())))
    return inference.answer_text(body, is_list);
  return !json_length && holds_image(request, body, inference.model())
             ? inference.answer_image(body)
             : inference.answer_tensors(body, json_length);
}

}  // namespace ferry::serve
