#include "formats/zip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <memory>

#include "base/error.h"
#include "formats/lookalike.h"

namespace ferry {
namespace {

constexpr std::string_view local_signature = "PK\3\4";
constexpr std::string_view entry_signature = "PK\1\2";
constexpr std::string_view end_signature = "PK\5\6";
constexpr std::string_view end64_signature = "PK\6\6";
constexpr std::string_view locator_signature = "PK\6\7";
constexpr std::uint64_t see_zip64 = 0xffffffff;  // In place of a size or an offset.
constexpr int zip64_tag = 1;
constexpr int stored = 0;
constexpr int deflated = 8;

[[noreturn]] void damaged(std::string_view fault) {
  refuse("is a damaged or cut-off archive: {}; save or copy it again", fault);
}

/// Reads little-endian fields one after another.
class Cursor {
 public:
  explicit Cursor(Bytes bytes, std::uint64_t offset = 0) : rest_(bytes) { take(offset); }

  bool done() const { return rest_.empty(); }

  Bytes take(std::uint64_t count) {
    if (count > rest_.size()) damaged("a record runs past the end");
    const Bytes part = rest_.first(count);
    rest_ = rest_.subspan(count);
    return part;
  }

  std::uint64_t number(int width) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(width).data(), width);
    return value;
  }

  /// Checks a record's signature, and passes over `unused` bytes after it.
  Cursor& open(std::string_view signature, int unused) {
    if (as_text(take(signature.size())) != signature) damaged("a record is not where it should be");
    take(unused);
    return *this;
  }

 private:
  Bytes rest_;
};

struct Entry {
  std::string name;
  std::uint64_t method = 0, checksum = 0, packed_size = 0, size = 0, offset = 0;
};

Bytes find_directory(Bytes archive) {
  const std::size_t end = as_text(archive).rfind(end_signature);
  if (end == std::string_view::npos) damaged("it has no table of contents");
  constexpr std::size_t locator_size = 20;
  const bool is_zip64 = end >= locator_size &&
                        as_text(archive).substr(end - locator_size).starts_with(locator_signature);
  Cursor record(archive, end);
  if (is_zip64) {
    const auto start = Cursor(archive, end - locator_size).open(locator_signature, 4).number(8);
    record = Cursor(archive, start).open(end64_signature, 36);
  } else {
    record.open(end_signature, 8);
  }
  const std::uint64_t size = record.number(is_zip64 ? 8 : 4);
  return Cursor(archive, record.number(is_zip64 ? 8 : 4)).take(size);
}

Entry read_entry(Cursor& directory) {
  Entry entry;
  entry.method = directory.open(entry_signature, 6).number(2);
  directory.take(4);  // The time and date.
  entry.checksum = directory.number(4);
  entry.packed_size = directory.number(4);
  entry.size = directory.number(4);
  const std::uint64_t name_size = directory.number(2);
  const std::uint64_t extras_size = directory.number(2);
  const std::uint64_t comment_size = directory.number(2);
  directory.take(8);  // The disk and the attributes.
  entry.offset = directory.number(4);
  entry.name = as_text(directory.take(name_size));
  for (Cursor extras(directory.take(extras_size)); !extras.done();) {
    const std::uint64_t tag = extras.number(2);
    Cursor extra(extras.take(extras.number(2)));
    for (std::uint64_t* field : {&entry.size, &entry.packed_size, &entry.offset}) {
      if (tag == zip64_tag && *field == see_zip64) *field = extra.number(8);
    }
  }
  directory.take(comment_size);
  return entry;
}

Bytes packed_contents(Bytes archive, const Entry& entry) {
  Cursor local = Cursor(archive, entry.offset).open(local_signature, 22);
  const std::uint64_t name_size = local.number(2);
  local.take(name_size + local.number(2));
  return local.take(entry.packed_size);
}

/// The buffer grows with what really comes out, and not by what the entry declares.
std::vector<std::uint8_t> inflate_all(Bytes packed, std::uint64_t declared_size) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) fail("there is not enough memory to unpack it");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);
  constexpr std::size_t largest_step = 1 << 30;  // zlib counts in 32 bits.
  std::vector<std::uint8_t> contents;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (stream.total_out == contents.size()) contents.resize(2 * contents.size() + 4096);
    stream.next_in = packed.data() + stream.total_in;
    stream.avail_in = std::min<std::size_t>(packed.size() - stream.total_in, largest_step);
    stream.next_out = contents.data() + stream.total_out;
    stream.avail_out = std::min<std::size_t>(contents.size() - stream.total_out, largest_step);
    status = inflate(&stream, Z_NO_FLUSH);
    if ((status != Z_OK && status != Z_STREAM_END) || stream.total_out > declared_size) {
      damaged("a member cannot be unpacked");
    }
  }
  contents.resize(stream.total_out);
  return contents;
}

std::uint64_t checksum_of(const std::vector<Bytes>& parts) {
  uLong checksum = 0;
  for (const Bytes part : parts) {
    if (!part.empty()) checksum = crc32_z(checksum, part.data(), part.size());
  }
  return checksum;
}

/// Little-endian fields, each given as its width and its value.
std::string fields(std::initializer_list<std::pair<int, std::uint64_t>> list) {
  std::string bytes;
  for (const auto& [width, value] : list)
    bytes.append(reinterpret_cast<const char*>(&value), width);
  return bytes;
}

}  // namespace

void read_zip(Bytes archive, const std::function<void(const std::string&, Bytes)>& visit) {
  if (!as_text(archive).starts_with("PK")) {
    refuse("{}",
           lookalike(archive).value_or("is not an archive; expected a file from numpy.savez"));
  }
  std::uint64_t packed_total = 0;
  for (Cursor directory(find_directory(archive)); !directory.done();) {
    const Entry entry = read_entry(directory);
    Bytes contents = packed_contents(archive, entry);
    packed_total += contents.size();
    if (packed_total > archive.size()) damaged("its members overlap");
    std::vector<std::uint8_t> unpacked;
    if (entry.method == deflated) {
      contents = unpacked = inflate_all(contents, entry.size);
    } else if (entry.method != stored) {
      refuse("{} is packed by method {}, expected deflate or none; save it with numpy.savez",
             entry.name, entry.method);
    }
    if (contents.size() != entry.size || checksum_of({contents}) != entry.checksum) {
      damaged(entry.name + " fails its checksum");
    }
    visit(entry.name, contents);
  }
}

// Every size is written as ZIP64, so that large and small archives take one path.
void write_zip(const std::filesystem::path& path, const std::vector<ZipMember>& members,
               const OutputWriter& writer) {
  constexpr int version = 45;
  constexpr int utf8_names = 1 << 11;
  constexpr int first_date = 0x21;  // 1 January 1980, so that equal contents give equal files.
  std::list<std::string> headers;
  std::vector<Bytes> parts;
  std::string directory;
  std::uint64_t offset = 0;
  for (const ZipMember& member : members) {
    if (member.name.size() > 0xffff) refuse("{}: a member's name is too long", path.string());
    std::uint64_t size = 0;
    for (const Bytes part : member.parts) size += part.size();
    const std::string common = fields({{2, version},
                                       {2, utf8_names},
                                       {2, stored},
                                       {2, 0},
                                       {2, first_date},
                                       {4, checksum_of(member.parts)},
                                       {4, see_zip64},
                                       {4, see_zip64},
                                       {2, member.name.size()}});
    directory += fmt::format("{}{}{}{}{}{}", entry_signature, fields({{2, version}}), common,
                             fields({{2, 28}, {2, 0}, {8, 0}, {4, see_zip64}}), member.name,
                             fields({{2, zip64_tag}, {2, 24}, {8, size}, {8, size}, {8, offset}}));
    headers.push_back(fmt::format("{}{}{}{}{}", local_signature, common, fields({{2, 20}}),
                                  member.name,
                                  fields({{2, zip64_tag}, {2, 16}, {8, size}, {8, size}})));
    parts.push_back(as_bytes(headers.back()));
    parts.insert(parts.end(), member.parts.begin(), member.parts.end());
    offset += headers.back().size() + size;
  }
  const std::uint64_t count = members.size();
  const std::string end = fmt::format(
      "{}{}{}{}{}{}", end64_signature,
      fields({{8, 44},
              {2, version},
              {2, version},
              {8, 0},
              {8, count},
              {8, count},
              {8, directory.size()},
              {8, offset}}),
      locator_signature, fields({{4, 0}, {8, offset + directory.size()}, {4, 1}}), end_signature,
      fields({{4, 0}, {2, 0xffff}, {2, 0xffff}, {4, see_zip64}, {4, see_zip64}, {2, 0}}));
  parts.insert(parts.end(), {as_bytes(directory), as_bytes(end)});
  writer.write({{path, parts}});
}

}  // namespace ferry
