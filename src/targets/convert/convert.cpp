#include "ferry/convert.h"

#include "base/error.h"
#include "targets/ncnn/convert.h"
#include "targets/rknn/convert.h"

namespace ferry {

ConvertReport convert(const std::filesystem::path& input, const std::filesystem::path& prefix,
                      const ConvertOptions& options) {
  if (!prefix.has_filename()) {
    refuse("the prefix \"{}\" has no name; give one as in {}", prefix.string(),
           (prefix / "net").string());
  }
  // Someone who names one of the files means the others beside it.
  std::filesystem::path stem = prefix;
  if (prefix.extension() == ".param" || prefix.extension() == ".bin" ||
      prefix.extension() == ".rknn")
    stem.replace_extension();
  const std::string start = stem.string();
  if (options.to == "rknn") {
    return rknn::convert(input, start + ".rknn", options,
                         {.data = options.data,
                          .samples = options.samples,
                          .recipe = options.recipe,
                          .max_drop = options.max_drop});
  }
  return ncnn::convert(input, {start + ".param", start + ".bin", start + ".h"}, options);
}

}  // namespace ferry
