#pragma once

#include <vector>

#include "image/geometry.h"
#include "os/isa.h"

namespace ferry {

/// The rows of the part of an image that is resized, with three bytes a pixel. They are the
/// caller's own where those will do. Otherwise each is converted when it is asked for, so a row
/// that the resize skips costs nothing.
class SourceRows {
 public:
  /// `image` is a checked view of 8-bit samples.
  SourceRows(const ImageView& image, const Recipe& recipe, const Geometry& geometry, Isa isa);
  /// The whole of an image that has three bytes a pixel.
  explicit SourceRows(const ImageView& image);

  int width() const { return x_.source; }

  /// Rows stay valid until this many others have been asked for. Call it before row().
  void keep(std::size_t rows);

  /// A row outside is the nearest one inside.
  const std::uint8_t* row(std::int64_t y);

  /// How many bytes may be read from a row's start.
  std::size_t readable_from(const std::uint8_t* row) const;

 private:
  void convert(int y, std::uint8_t* to) const;
  void cut_window(int y, std::uint8_t* to);

  ImageView image_;
  Axis x_, y_;
  Isa isa_;
  DecodeOptions::Transparency transparency_ = DecodeOptions::Transparency::drop;
  bool loses_color_ = false;
  bool is_borrowed_ = true;
  std::uint8_t fill_ = 0;
  std::vector<int> held_;  ///< Which row each slot has.
  std::size_t next_slot_ = 0;
  std::vector<std::uint8_t> slots_, whole_row_;
};

}  // namespace ferry
