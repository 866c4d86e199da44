// The task embed: a vector, to compare with others.
#include <fmt/ranges.h>

#include "tasks/answer_output.h"
#include "tasks/floats.h"
#include "tasks/output_shapes.h"
#include "tasks/row_reader.h"
#include "tasks/show.h"

namespace ferry {
namespace {

int rank_output(const TensorInfo& output, const OutputRange& /*range*/, const Recipe& /*recipe*/) {
  if (!ir::is_float(output.type)) return 0;
  return row_length(output) ? 2 + is_named(output, "embed") : 1;
}

std::any decode(const RowReader& /*reader*/, const RowReader::Row& row,
                const AnswerOptions& /*options*/) {
  return Embedding(row.begin(), row.end());
}

void add_json(Json& object, const Answer& answer) {
  for (const float element : answer.as<Embedding>())
    object["embedding"].push_back(rounded(element, 9));
}

std::string to_text(const Answer& answer) {
  constexpr std::size_t most_shown = 4;
  const std::span<const float> all = answer.as<Embedding>();
  return fmt::format("  an embedding of {}: {:.4g}{}\n", all.size(),
                     fmt::join(all.first(std::min(most_shown, all.size())), " "),
                     all.size() > most_shown ? " ..." : "");
}

constexpr std::string_view example = R"(
    const ferry::Embedding embedding = model.embed(argv[i]);
    std::cout << "  " << embedding.size() << " numbers, from " << embedding.front() << '\n';
)";

}  // namespace

extern constinit const TaskDefinition embed_task = {
    .rank_output = rank_output,
    .decode_row = decode,
    .add_json = add_json,
    .to_text = to_text,
    .example = example,
};

}  // namespace ferry
