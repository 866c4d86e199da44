#include "emulator.h"

#include <cpuid.h>
#include <ucontext.h>

#include <array>
#include <bit>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstring>

#include "os/cpu_info.h"

namespace ferry::cpu {
namespace {

using Register = std::array<std::uint8_t, 64>;

/// Where XSAVE puts each part of the registers. CPUID says, but is slow to ask in a virtual
/// machine.
std::array<unsigned, 8> part_offsets = {0, 160};

/// The interrupted thread's vector registers, as XSAVE stored them.
class SavedRegisters {
 public:
  explicit SavedRegisters(void* area) : area_(static_cast<std::uint8_t*>(area)) {}

  Register read(int number, int size) {
    Register value{};
    for_each_piece(number, size, [&](std::uint8_t* saved, int at, int count) {
      std::memcpy(&value[at], saved, count);
    });
    return value;
  }

  void write(int number, int size, const Register& value) {
    for_each_piece(number, size, [&](std::uint8_t* saved, int at, int count) {
      std::memcpy(saved, &value[at], count);
    });
  }

 private:
  void for_each_piece(int number, int size, const auto& visit) {
    if (number >= 16) return visit(part(7, 64) + (number - 16) * 64, 0, size);
    visit(part(1, 16) + number * 16, 0, 16);
    visit(part(2, 16) + number * 16, 16, 16);
    if (size == 64) visit(part(6, 32) + number * 32, 32, 32);
  }

  /// A part that is all zeros is not stored, only marked so.
  std::uint8_t* part(int index, int register_bytes) {
    std::uint8_t& stored = area_[512];
    if ((stored >> index & 1) == 0)
      std::memset(area_ + part_offsets[index], 0, 16 * register_bytes);
    stored |= 1 << index;
    return area_ + part_offsets[index];
  }

  std::uint8_t* area_;
};

/// sums += the products of each group of A's with the same group of B's.
template <typename A, typename B>
Register dot(const Register& before, const Register& a, const Register& b) {
  auto sums = std::bit_cast<std::array<std::uint32_t, 16>>(before);
  const auto left = std::bit_cast<std::array<A, 64 / sizeof(A)>>(a);
  const auto right = std::bit_cast<std::array<B, 64 / sizeof(B)>>(b);
  for (std::size_t i = 0; i < left.size(); ++i) sums[i * sizeof(A) / 4] += left[i] * right[i];
  return std::bit_cast<Register>(sums);
}

/// vdpbf16ps adds the second product of each pair first.
Register dot_bf16(const Register& before, const Register& a, const Register& b) {
  auto sums = std::bit_cast<std::array<float, 16>>(before);
  const auto widen = [](const Register& pairs, int i) {
    return std::bit_cast<float>(
        std::uint32_t{std::bit_cast<std::array<std::uint16_t, 32>>(pairs)[i]} << 16);
  };
  for (int i = 31; i >= 0; --i) sums[i / 2] = std::fma(widen(a, i), widen(b, i), sums[i / 2]);
  return std::bit_cast<Register>(sums);
}

/// vcvtne2ps2bf16, for finite numbers.
Register narrow(const Register& /*before*/, const Register& high, const Register& low) {
  std::array<std::uint16_t, 32> result{};
  for (int i = 0; i < 32; ++i) {
    const std::uint32_t bits =
        std::bit_cast<std::array<std::uint32_t, 16>>(i < 16 ? low : high)[i % 16];
    result[i] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  return std::bit_cast<Register>(result);
}

/// By the opcode and its implied prefix: 1 for 66, 2 for F3 and 3 for F2.
decltype(&narrow) find_operation(int opcode, int prefix) {
  if (opcode == 0x50 && prefix == 1) return dot<std::uint8_t, std::int8_t>;
  if (opcode == 0x52 && prefix == 1) return dot<std::int16_t, std::int16_t>;
  if (opcode == 0x52 && prefix == 2) return dot_bf16;
  return opcode == 0x72 && prefix == 3 ? narrow : nullptr;
}

void emulate(int /*signal*/, siginfo_t* info, void* context) {
  mcontext_t& state = static_cast<ucontext_t*>(context)->uc_mcontext;
  const auto* code = static_cast<const std::uint8_t*>(info->si_addr);
  const bool evex = code[0] == 0x62;
  const int length = evex ? 6 : 5;
  const auto operation = find_operation(code[length - 2], code[2] & 3);
  const int operands = code[length - 1];
  if ((!evex && code[0] != 0xc4) || operation == nullptr || operands >> 6 != 3) {
    std::signal(SIGILL, SIG_DFL);
    return;
  }

  // The high bits of the registers' numbers are stored inverted.
  const auto bit = [&](int byte, int position) { return ~code[byte] >> position & 1; };
  const int target = (operands >> 3 & 7) | bit(1, 7) << 3 | (evex ? bit(1, 4) << 4 : 0);
  const int first = (~code[2] >> 3 & 15) | (evex ? bit(3, 3) << 4 : 0);
  const int second = (operands & 7) | bit(1, 5) << 3 | (evex ? bit(1, 6) << 4 : 0);
  const int size = evex ? 16 << (code[3] >> 5 & 3) : 32;

  SavedRegisters registers(state.fpregs);
  registers.write(target, size,
                  operation(registers.read(target, size), registers.read(first, size),
                            registers.read(second, size)));
  state.gregs[REG_RIP] += length;
}

}  // namespace

bool emulate_missing_instructions() {
  for (const int part : {2, 6, 7}) {
    std::array<unsigned, 3> unused{};
    __get_cpuid_count(0xd, part, &unused[0], &part_offsets[part], &unused[1], &unused[2]);
  }
  struct sigaction action{};
  action.sa_sigaction = emulate;
  action.sa_flags = SA_SIGINFO;
  return sigaction(SIGILL, &action, nullptr) == 0;
}

std::vector<Isa> isas_with_emulated_vnni() {
  emulate_missing_instructions();
  std::vector<Isa> isas;
  for (const Isa isa : supported_isas()) {
    if (!has_dot_product(isa)) isas.push_back(isa);
    if (to_string(isa) == "avx2") isas.push_back(isa | Isa{Feature::avx_vnni});
    if (to_string(isa) == "avx512") isas.push_back(isa | Isa{Feature::avx512_vnni});
  }
  return isas;
}

}  // namespace ferry::cpu
