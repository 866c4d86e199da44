#include "ir/onnx/wrong_file.h"

#include "formats/lookalike.h"
#include "ir/onnx/fields.h"
#include "ir/ort_format/reader.h"

namespace ferry::ir {
namespace {

/// Names the files that people give in place of a model.
void refuse_other_formats(Bytes bytes) {
  if (const auto phrase = lookalike(bytes)) refuse("{}", *phrase);
  const std::string_view start = as_text(bytes).substr(0, 1024);
  const auto has_at = [&](std::size_t offset, std::string_view mark) {
    return start.size() > offset && start.substr(offset).starts_with(mark);
  };
  const bool is_archive = has_at(0, "PK\3\4");
  if (is_archive && start.find(".npy") != std::string_view::npos) {
    refuse("holds NumPy arrays, expected an ONNX model; name the model before its inputs");
  }
  const bool is_pickle = has_at(0, "\x80\x02") || has_at(0, "\x80\x03") || has_at(0, "\x80\x04");
  if (is_archive || is_pickle || has_at(8, "{\"")) {
    refuse(
        "looks like a PyTorch checkpoint or archive, expected an ONNX model; convert it with "
        "`ferry export`, as in `ferry export torchvision:resnet18 --checkpoint FILE -o net.onnx`");
  }
  if (is_ort_format(bytes)) {
    refuse("is in ONNX Runtime's .ort format, which only runs; give the .onnx file it came from");
  }
  if (has_at(0, "RKNN"))
    refuse(
        "is a .rknn file, which can only be run, and by its path; give the .onnx file it came "
        "from");
  if (has_at(0, "\x1f\x8b")) refuse("is compressed with gzip, expected an ONNX model; unpack it");
}

}  // namespace

void refuse_model(Bytes bytes, const WireError& error) {
  refuse_other_formats(bytes);
  // Writers put the IR version first.
  if (bytes.empty() || bytes[0] != field::model::ir_version << 3) {
    refuse("is not an ONNX model; expected a .onnx file, such as `ferry export` writes");
  }
  if (error.is_cut_off) {
    refuse(
        "is cut off or damaged: it has {} bytes, and the part at byte {} needs more; download or "
        "copy it again",
        bytes.size(), error.position - bytes.data());
  }
  refuse("is damaged at byte {} of {}; download or export it again", error.position - bytes.data(),
         bytes.size());
}

}  // namespace ferry::ir
