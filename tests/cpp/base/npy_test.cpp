// NumPy itself is the reference in tests/python/test_run_arrays.py. This file feeds damage.
#include "formats/npy.h"

#include <zlib.h>

#include "fuzz.h"
#include "os/temporary_folder.h"

namespace ferry::testing {
namespace {

FuzzInput npy_file(const std::string& header, std::size_t data_size) {
  const std::string start = {
      '\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, static_cast<char>(header.size()), 0};
  return fuzz_input(start + header + std::string(data_size, '\1'));
}

/// A plain archive, without ZIP64, of one deflated member.
FuzzInput deflated_archive(const FuzzInput& contents) {
  std::string packed(compressBound(contents.size()), 0);
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, contents.data(), contents.size());
  packed = packed.substr(2, size - 6);  // Less zlib's own header and checksum.
  const auto zeros = [](int count) { return std::string(count, 0); };
  const auto word = [](std::uint32_t value) {
    return std::string(reinterpret_cast<char*>(&value), 4);
  };
  const std::string member = "PK\3\4" + zeros(26) + packed;
  const std::string entry = "PK\1\2" + zeros(6) + word(Z_DEFLATED) + zeros(2) +
                            word(crc32(0, contents.data(), contents.size())) + word(packed.size()) +
                            word(contents.size()) + word(1) + zeros(14) + "x";
  return fuzz_input(member + entry + "PK\5\6" + zeros(8) + word(entry.size()) +
                    word(member.size()) + zeros(2));
}

TEST(Npy, SurvivesDamage) {
  fuzz(
      {npy_file("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }", 24),
       npy_file("{'descr': '>c8', 'fortran_order': True, 'shape': (2L, 1L, 2L)}", 32),
       npy_file(R"({"shape": (), "descr": "|b1"})", 1)},
      [](Bytes bytes) { EXPECT_LE(parse_npy(bytes, "fuzz").byte_size(), bytes.size()); }, 10000);
}

TEST(Npy, DoesNotAllocateOnTheHeadersWord) {
  try {
    parse_npy(npy_file("{'descr': '<f8', 'shape': (1000000, 1000000)}", 8), "huge.npy");
    FAIL();
  } catch (const Error& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("huge.npy: is cut off")) << error.what();
  }
}

TEST(Npz, SurvivesDamage) {
  const TemporaryFolder folder;
  const std::array<float, 3> values = {1, 2, 3};
  write_npz(folder.path() / "a.npz", {{"a", Tensor::view(values.data(), {3})}, {"b", Tensor()}});
  const FuzzInput array = npy_file("{'descr': '<i2', 'shape': (5000,)}", 10000);
  fuzz(
      {read_file(folder.path() / "a.npz"), deflated_archive(array)},
      [](Bytes bytes) { parse_npz(bytes, "fuzz"); }, 10000);
}

}  // namespace
}  // namespace ferry::testing
