// NumPy's .npy and .npz files.
//
// The format has no names for bfloat16 and the types of 8 bits or fewer that are not NumPy's own.
// They are written as raw elements of 2 bytes or 1, as NumPy writes those of ml_dtypes, and read
// back as bfloat16 and as uint8.
#pragma once

#include <filesystem>
#include <string>

#include "ferry/tensor.h"
#include "os/file.h"
#include "os/output.h"

namespace ferry {

/// Either byte order and either axis order is read. Objects, strings and records are refused.
Tensor read_npy(const std::filesystem::path& path);
void write_npy(const std::filesystem::path& path, const Tensor& tensor,
               const OutputWriter& writer = {});

/// The arrays by name, compressed or not.
Tensors read_npz(const std::filesystem::path& path);
void write_npz(const std::filesystem::path& path, const Tensors& tensors,
               const OutputWriter& writer = {});

/// The same from a file's bytes. `name` stands for the file in errors.
Tensor parse_npy(Bytes bytes, const std::string& name);
Tensors parse_npz(Bytes bytes, const std::string& name);

/// Whether NumPy has the type without the help of ml_dtypes.
bool is_numpy_type(ElementType type);

}  // namespace ferry
