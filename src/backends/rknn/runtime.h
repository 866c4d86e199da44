// As much of the binary interface of Rockchip's librknnrt 2 as ferry calls.
#pragma once

#include <array>
#include <cstdint>

namespace ferry::rknn {

using Context = std::uintptr_t;

enum class Query { counts, input, output };
enum class Type { float32, float16, int8, uint8, int16, uint16, int32, uint32, int64, boolean };
enum class Layout { nchw, nhwc, blocked, undefined };
enum Status { no_device = -3, old_driver = -10, other_chip = -13 };

struct Counts {
  std::uint32_t inputs, outputs;
};

struct Port {
  std::uint32_t index, rank;
  std::array<std::uint32_t, 16> sizes;
  std::array<char, 256> name;
  std::uint32_t elements, bytes;
  Layout layout;
  Type type;
  std::array<std::uint32_t, 8> unread;
};
static_assert(sizeof(Port) == 376);

struct Input {
  std::uint32_t index;
  const void* data;
  std::uint32_t bytes;
  bool is_in_native_form;
  Type type;
  Layout layout;
};

struct Output {
  bool wants_float, has_buffer;
  std::uint32_t index;
  void* data;
  std::uint32_t bytes;
};

/// Each gives 0, or a negative Status.
struct Runtime {
  int (*init)(Context*, const void* model, std::uint32_t bytes, std::uint32_t flags, void*);
  int (*destroy)(Context);
  int (*query)(Context, Query, void* answer, std::uint32_t bytes);
  int (*set_core_mask)(Context, int mask);
  int (*inputs_set)(Context, std::uint32_t count, Input*);
  int (*run)(Context, void*);
  int (*outputs_get)(Context, std::uint32_t count, Output*, void*);
  int (*outputs_release)(Context, std::uint32_t count, Output*);
};

}  // namespace ferry::rknn
