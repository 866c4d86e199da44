// Resize is Interp where the two sample alike. Any other is linear all the same, so at fixed sizes
// it is a matrix along each axis, which ONNX Runtime gives by resizing an identity.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/tensors.h"
#include "targets/ncnn/lowering.h"

namespace ferry::ncnn {
namespace {

struct Resize {
  const Node& node;
  std::string mode, coordinates, rounding;
  std::size_t list_input;  ///< Of the scales or the sizes; 0 if the scales are an attribute.
  Floats scales;           ///< For every axis; empty if sizes are given.
  Dims from, to;

  int rank() const { return static_cast<int>(from.size()); }
  bool changes(int axis) const {
    return scales.empty() ? from[axis] != to[axis] : scales[axis] != 1;
  }
};

/// Which axis each element of the scales or sizes is for.
Ints listed_axes(const Node& node, int rank) {
  Ints axes = node.get_ints("axes");
  for (std::int64_t& axis : axes) axis = axis_of(axis, rank);
  for (int axis = 0; axis < rank && !node.attribute("axes"); ++axis) axes.push_back(axis);
  return axes;
}

Resize read_resize(const Node& node, const Context& context) {
  const bool is_old = node.graph().module().opset() < 11;
  Resize resize{
      node,
      node.get_string("mode", "nearest"),
      node.get_string("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel"),
      node.get_string("nearest_mode", is_old ? "floor" : "round_prefer_floor"),
      is_old          ? node.inputs().size() - 1
      : node.input(3) ? 3
                      : 2,
      {},
      shape_of(*node.input(0)),
      shape_of(*node.output())};
  if (resize.coordinates == "tf_crop_and_resize" ||
      node.get_string("keep_aspect_ratio_policy", "stretch") != "stretch") {
    throw Unsupported("it crops, or chooses its own size", "use Slice, and give the sizes");
  }
  if (resize.list_input == 3) return resize;
  const Floats* attribute = node.get<Floats>("scales");
  const Floats given =
      attribute ? *attribute : floats_of(context.weights(node, resize.list_input, "scales"));
  const Ints axes = listed_axes(node, resize.rank());
  resize.scales.assign(resize.rank(), 1);
  for (std::size_t i = 0; i < axes.size(); ++i) resize.scales[axes[i]] = given.at(i);
  return resize;
}

/// [old size, new size]: how much each element along the axis gives to each new one.
Tensor matrix_of(const Resize& resize, int axis, Context& context) {
  constexpr std::int64_t most_elements = 1 << 24;
  const std::int64_t from = fixed(resize.from[axis], "the size that decides where it samples");
  const std::int64_t to = fixed(resize.to[axis], "the size that decides where it samples");
  const Ints axes = listed_axes(resize.node, resize.rank());
  if (from * std::max(from, to) > most_elements || axis == 0 || resize.list_input == 0) {
    throw Unsupported("ncnn's Interp samples other points",
                      "resize by a whole factor, with half_pixel");
  }
  Shape shape(resize.rank(), 1);
  shape[0] = shape[axis] = from;
  Floats identity(from * from);
  for (std::int64_t i = 0; i < from; ++i) identity[i * from + i] = 1;

  std::vector<Tensor> inputs;
  for (const Value* input : resize.node.inputs()) {
    inputs.push_back(context.constant(input) ? *context.constant(input) : Tensor());
  }
  inputs[0] = ir::reshaped(tensor_of(identity), shape);
  Floats scales;
  Ints sizes;
  for (const std::int64_t each : axes) {
    if (!resize.scales.empty()) scales.push_back(each == axis ? resize.scales[axis] : 1);
    sizes.push_back(each == axis ? to : shape[each]);
  }
  inputs[resize.list_input] =
      scales.empty() ? *ir::from_integers(ElementType::int64, {std::ssize(sizes)}, sizes)
                     : tensor_of(scales);
  try {
    return ir::reshaped(context.evaluator.evaluate(resize.node, inputs)[0], {from, to});
  } catch (const Error& error) {
    throw Unsupported(fmt::format("ONNX Runtime cannot say where it samples ({})", error.what()),
                      "resize the last two axes, with half_pixel");
  }
}

bool nearest_agrees(const Resize& resize, int axis, Context& context) {
  const Dim& from = resize.from[axis];
  const Dim& to = resize.to[axis];
  const bool floors = resize.coordinates == "asymmetric" && resize.rounding == "floor";
  const bool rounds_centres = resize.coordinates.find("half_pixel") != std::string::npos &&
                              !resize.coordinates.starts_with("tf") &&
                              resize.rounding.starts_with("round");
  const Dim factor = floor_divide(to, from);
  const bool repeats =
      factor * from == to && factor.is_number() &&
      (resize.scales.empty() || resize.scales[axis] == std::floor(resize.scales[axis]));
  if (repeats && (floors || rounds_centres)) return true;
  if (!from.is_number() || !to.is_number()) return floors;

  const Tensor matrix = matrix_of(resize, axis, context);
  const std::int64_t rows = matrix.shape()[0];
  const std::int64_t columns = matrix.shape()[1];
  const float step = static_cast<float>(rows) / static_cast<float>(columns);
  for (std::int64_t i = 0; i < columns; ++i) {
    const auto source = std::min(static_cast<std::int64_t>(static_cast<float>(i) * step), rows - 1);
    if (matrix.values<float>()[source * columns + i] != 1) return false;
  }
  return true;
}

bool interp_agrees(const Resize& resize, int axis, Context& context) {
  const Node& node = resize.node;
  const Dim& from = resize.from[axis];
  const Dim& to = resize.to[axis];
  const bool is_cubic = resize.mode == "cubic";
  // Interp reads its two or four taps whether or not the axis has them, and even if it is kept.
  const bool is_short = from.is_number() && !from.is_at_least(is_cubic ? 4 : 2);
  if (resize.mode == "nearest")
    return !resize.changes(axis) || nearest_agrees(resize, axis, context);
  if (is_short) return false;
  if (!resize.changes(axis)) return true;
  if (node.get_int("antialias", 0) != 0 || node.get_int("exclude_outside", 0) != 0 ||
      (is_cubic && node.get_float("cubic_coeff_a", -0.75F) != -0.75F) || to == 1) {
    return false;
  }
  if (resize.coordinates == "align_corners") return true;
  if (resize.coordinates.find("half_pixel") == std::string::npos ||
      resize.coordinates.starts_with("tf")) {
    return false;
  }
  // Interp samples by the ratio of the sizes, and ONNX by the scale.
  if (resize.scales.empty()) return true;
  const float scale = resize.scales[axis];
  if (!from.is_number() || !to.is_number()) return scale == std::floor(scale);
  return static_cast<float>(fixed(from, "")) * scale == static_cast<float>(fixed(to, ""));
}

Array add_interp(const Resize& resize, const Array& x, int plane_rank) {
  const int rank = resize.rank();
  const auto blob_dims = [&](const Dims& shape) {
    Dims dims = part(shape, rank - plane_rank, rank);
    dims.insert(dims.begin(), product(part(resize.from, 0, rank - plane_rank)));
    return dims;
  };
  using enum interp::Type;
  Arrays inputs = {stored_as(x, blob_dims(resize.from))};
  Settings settings = {interp::type(resize.mode == "nearest" ? nearest
                                    : resize.mode == "cubic" ? cubic
                                                             : linear),
                       interp::aligns_corners(resize.coordinates == "align_corners")};
  const Dim h = plane_rank == 2 ? resize.to[rank - 2] : 1;
  const Dim& w = resize.to[rank - 1];
  if (h.is_number() && w.is_number()) {
    settings.insert(settings.end(),
                    {interp::output_h(fixed(h, "")), interp::output_w(fixed(w, ""))});
  } else if (!resize.scales.empty()) {
    settings.push_back(interp::scale_h(plane_rank == 2 ? resize.scales[rank - 2] : 1));
    settings.push_back(interp::scale_w(resize.scales[rank - 1]));
  } else {
    settings.push_back(interp::size_expression(size_expression({w, h}, inputs)));
  }
  return add_layer("Interp", inputs, blob_dims(resize.to), resize.to, settings);
}

Array resample(const Node& node, Context& context) {
  const Resize resize = read_resize(node, context);
  Array x = context.input(node);
  const int rank = resize.rank();
  const int plane_rank = rank > 1 && resize.changes(rank - 2) ? 2 : 1;
  bool fits = rank > 0;
  for (int axis = 0; axis < rank && fits; ++axis) {
    fits = axis < rank - plane_rank ? !resize.changes(axis) : interp_agrees(resize, axis, context);
  }
  if (fits) return add_interp(resize, x, plane_rank);
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (!resize.changes(axis)) continue;
    x = mix_along(x, axis, constant(context.network(), matrix_of(resize, axis, context)));
  }
  return x;
}

/// ncnn reflects a point once, which is too few for one that is more than an image away.
Array reflected_inside(const Array& grid) {
  const Array turns = unary(unary_op::Type::floor, (grid + 1) * 0.25F);
  return 1 - unary(unary_op::Type::abs, grid + turns * -4 + -1);
}

Array sample_grid(const Node& node, Context& context) {
  const Array x = context.input(node);
  Array grid = context.input(node, 1);
  const std::string mode = node.get_string("mode", "linear"),
                    padding = node.get_string("padding_mode", "zeros");
  if (x.rank() != 4 && (x.rank() != 5 || mode.ends_with("cubic")))
    throw Unsupported("ncnn samples only images, and volumes linearly", "reshape it to an image");
  if (padding == "reflection") grid = reflected_inside(grid);
  using enum grid_sample::Type;
  using Padding = grid_sample::Padding;
  const Settings settings = {grid_sample::type(mode == "nearest"         ? nearest
                                               : mode.ends_with("cubic") ? cubic
                                                                         : linear),
                             grid_sample::padding(padding == "zeros"    ? Padding::zeros
                                                  : padding == "border" ? Padding::border
                                                                        : Padding::reflection),
                             grid_sample::aligns_corners(node.get_int("align_corners", 0) != 0)};
  Dims shape = part(grid.shape, 0, grid.rank() - 1);
  shape.insert(shape.begin() + 1, x.shape[1]);
  shape[0] = 1;
  Arrays images;
  for (std::int64_t i = 0; i < fixed(x.shape[0], "its batch size"); ++i) {
    const auto one_of = [&](const Array& all) {
      return stored_as(slice(all, 0, i, 1), part(all.shape, 1, all.rank()));
    };
    images.push_back(add_layer("GridSample", {one_of(x), one_of(grid)}, part(shape, 1, x.rank()),
                               shape, settings));
  }
  return concat(images, 0);
}

}  // namespace

Operators resize_operators() {
  return {{"Resize, Upsample",
           "Interp where it samples the same points; else MatMul, at fixed sizes", resample},
          {"GridSample", "GridSample", sample_grid}};
}

}  // namespace ferry::ncnn
