#include "model_file/header.h"

#include <fmt/ranges.h>

#include <unordered_set>

#include "base/error.h"
#include "base/tensor.h"
#include "formats/lookalike.h"
#include "model_file/ort_format.h"
#include "model_file/wire.h"
#include "model_file/wire_origins.h"
#include "os/mapped_file.h"

namespace ferry {
namespace {

constexpr int most_graph_levels = 16;
constexpr std::size_t most_nodes = 5'000'000;

// The field numbers of onnx.proto.
// clang-format off
struct ModelField { enum { ir_version = 1, graph = 7, opset = 8, metadata = 14, function = 25 }; };
struct OpsetField { enum { domain = 1, version = 2 }; };
struct EntryField { enum { key = 1, value = 2 }; };
struct FunctionField { enum { node = 7 }; };
struct GraphField { enum { node = 1, initializer = 5, input = 11, output = 12, sparse = 15 }; };
struct NodeField { enum { output = 2, op_type = 4, attribute = 5, domain = 7 }; };
struct AttributeField { enum { tensor = 5, graph = 6, tensors = 10, graphs = 11 }; };
struct TensorField { enum { name = 8, external_data = 13, data_location = 14 }; };
struct SparseField { enum { values = 1 }; };
struct ValueField { enum { name = 1, type = 2 }; };
struct TypeField { enum { tensor = 1 }; };
struct TensorTypeField { enum { element_type = 1, shape = 2 }; };
struct ShapeField { enum { axis = 1 }; };
struct AxisField { enum { size = 1, name = 2 }; };
// clang-format on

std::string_view text_of(Bytes message, int number) { return as_text(field_of(message, number)); }

std::string domain_of(Bytes message, int number) {
  const std::string_view domain = text_of(message, number);
  return std::string(domain == "ai.onnx" ? "" : domain);
}

void read_shape(Bytes shape, TensorInfo& info) {
  info.shape.emplace();
  info.axis_names.clear();
  for (Fields axis(shape); axis.next();) {
    if (axis.number() != ShapeField::axis) continue;
    std::int64_t size = -1;
    for (Fields field(axis.bytes()); field.next();) {
      if (field.number() == AxisField::size && field.integer() >= 0) size = field.integer();
    }
    info.shape->push_back(size);
    info.axis_names.emplace_back(text_of(axis.bytes(), AxisField::name));
  }
}

/// Nothing, if the value is not a numeric tensor.
std::optional<TensorInfo> read_tensor_info(Bytes value) {
  const Bytes tensor_type = field_of(field_of(value, ValueField::type), TypeField::tensor);
  const auto type = element_type_from_onnx(
      static_cast<int>(integer_of(tensor_type, TensorTypeField::element_type)));
  if (!type) return std::nullopt;
  TensorInfo info{std::string(text_of(value, ValueField::name)), *type};
  for (Fields field(tensor_type); field.next();) {
    if (field.number() == TensorTypeField::shape) read_shape(field.bytes(), info);
  }
  return info;
}

class Reader {
 public:
  ModelHeader read(Bytes model) {
    bool has_graph = false;
    for (Fields field(model); field.next();) {
      const Bytes bytes = field.bytes();
      switch (field.number()) {
        case ModelField::ir_version: header_.ir_version = field.integer(); break;
        case ModelField::graph:
          read_graph(bytes, 0);
          has_graph = has_graph || !bytes.empty();
          break;
        case ModelField::opset:
          header_.opsets[domain_of(bytes, OpsetField::domain)] =
              integer_of(bytes, OpsetField::version);
          break;
        case ModelField::metadata:
          header_.metadata[std::string(text_of(bytes, EntryField::key))] =
              text_of(bytes, EntryField::value);
          break;
        case ModelField::function: read_function(bytes); break;
        default: break;
      }
    }
    // The opsets follow the graph, so a file that ends between the two still parses.
    if (!has_graph || header_.opsets.empty()) throw WireError(model.data() + model.size(), true);
    sort_values();
    return std::move(header_);
  }

 private:
  void read_graph(Bytes graph, int level) {
    if (level > most_graph_levels) {
      refuse("has graphs nested more than {} deep, which is the limit", most_graph_levels);
    }
    for (Fields field(graph); field.next();) {
      const auto number = field.number();
      if (number == GraphField::node) {
        read_node(field.bytes(), level, /*is_in_function=*/false);
      } else if (number == GraphField::initializer || number == GraphField::sparse) {
        const Bytes tensor = number == GraphField::sparse
                                 ? field_of(field.bytes(), SparseField::values)
                                 : field.bytes();
        note_external_file(tensor);
        const std::string_view name = text_of(tensor, TensorField::name);
        if (level == 0) initializers_.insert(name);
        if (number == GraphField::initializer) origins_.add_initializer(name, tensor);
      } else if (level == 0 && number == GraphField::input) {
        inputs_.push_back(field.bytes());
      } else if (level == 0 && number == GraphField::output) {
        outputs_.push_back(field.bytes());
      }
    }
  }

  void read_function(Bytes function) {
    for (Fields field(function); field.next();) {
      if (field.number() == FunctionField::node) read_node(field.bytes(), 0, true);
    }
  }

  void read_node(Bytes node, int level, bool is_in_function) {
    if (++node_count_ > most_nodes)
      refuse("has more than {} nodes, which is the limit", most_nodes);
    std::string name = domain_of(node, NodeField::domain);
    if (!name.empty()) name += "::";
    name += text_of(node, NodeField::op_type);
    ++header_.operators[std::move(name)];

    for (Fields field(node); field.next();) {
      if (field.number() == NodeField::attribute) read_attribute(field.bytes(), level);
      if (field.number() == NodeField::output && !is_in_function) {
        origins_.add_node(field.text(), node);
      }
    }
  }

  void read_attribute(Bytes attribute, int level) {
    for (Fields field(attribute); field.next();) {
      switch (field.number()) {
        case AttributeField::graph:
        case AttributeField::graphs: read_graph(field.bytes(), level + 1); break;
        case AttributeField::tensor:
        case AttributeField::tensors: note_external_file(field.bytes()); break;
        default: break;
      }
    }
  }

  void note_external_file(Bytes tensor) {
    if (integer_of(tensor, TensorField::data_location) == 0) return;
    for (Fields field(tensor); field.next();) {
      if (field.number() == TensorField::external_data &&
          text_of(field.bytes(), EntryField::key) == "location") {
        header_.external_files.emplace(text_of(field.bytes(), EntryField::value));
      }
    }
  }

  void sort_values() {
    for (const Bytes value : inputs_) {
      const std::string_view name = text_of(value, ValueField::name);
      const bool has_default = initializers_.contains(name);
      if (auto info = read_tensor_info(value)) {
        (has_default ? header_.optional_inputs : header_.inputs).push_back(std::move(*info));
      } else if (!has_default) {
        header_.non_numeric_inputs.emplace_back(name);
      }
    }
    for (const Bytes value : outputs_) {
      const std::string_view name = text_of(value, ValueField::name);
      if (auto info = read_tensor_info(value)) {
        header_.ranges[info->name] = prove_range(info->name, std::cref(origins_));
        header_.outputs.push_back(std::move(*info));
      } else {
        header_.non_numeric_outputs.emplace_back(name);
      }
    }
  }

  ModelHeader header_;
  WireOrigins origins_;
  std::unordered_set<std::string_view> initializers_;
  std::vector<Bytes> inputs_;
  std::vector<Bytes> outputs_;
  std::size_t node_count_ = 0;
};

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
  if (has_at(0, "\x1f\x8b")) refuse("is compressed with gzip, expected an ONNX model; unpack it");
}

[[noreturn]] void refuse_model(Bytes bytes, const WireError& error) {
  refuse_other_formats(bytes);
  // Writers put the IR version first.
  if (bytes[0] != ModelField::ir_version << 3) {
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

}  // namespace

ModelHeader parse_header(Bytes bytes, const std::string& name) {
  return about(name, [&] {
    try {
      ModelHeader header = Reader().read(bytes);
      header.name = name;
      return header;
    } catch (const WireError& error) {
      refuse_model(bytes, error);
    }
  });
}

ModelHeader read_header(const std::filesystem::path& path) {
  const MappedFile file(path);
  return (is_ort_format(file.bytes()) ? parse_ort_header : parse_header)(file.bytes(), path);
}

std::string describe(const TensorInfo& info) {
  if (!info.shape) return fmt::format("{} of any shape", to_string(info.type));
  std::vector<std::string> axes = info.axis_names;
  axes.resize(info.shape->size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t size = (*info.shape)[i];
    if (size >= 0) axes[i] = std::to_string(size);
    if (axes[i].empty()) axes[i] = "?";
  }
  return fmt::format("{} [{}]", to_string(info.type), fmt::join(axes, ","));
}

}  // namespace ferry
