// ONNX Runtime's C interface, as the plugin uses it.
#pragma once

#include <onnxruntime_c_api.h>

#include <cstdint>
#include <exception>
#include <string>
#include <vector>

#include "base/error_marks.h"
#include "ferry/error.h"

namespace ferry::provider {

constexpr const char* provider_name = "FerryCpuExecutionProvider";

/// The oldest version that has all that the plugin calls, whichever headers it is built with.
constexpr std::uint32_t api_version = 24;

/// One ONNX Runtime's functions. A process may hold two, so this is never a global.
class Ort {
 public:
  explicit Ort(const OrtApi& api) : api_(&api) {}

  const OrtApi* operator->() const { return api_; }

  /// Turns a failed call into an exception.
  void check(OrtStatus* status) const {
    if (status == nullptr) return;
    const std::string message = api_->GetErrorMessage(status);
    api_->ReleaseStatus(status);
    throw Error(message, Error::Kind::failed);
  }

  /// Turns an exception into a status, for the functions that ONNX Runtime calls.
  template <typename Work>
  OrtStatus* guard(Work work) const noexcept {
    try {
      work();
      return nullptr;
    } catch (const Error& error) {
      const bool bad_input = error.kind() == Error::Kind::bad_input;
      return api_->CreateStatus(bad_input ? ORT_INVALID_ARGUMENT : ORT_FAIL, error.what());
    } catch (const std::bad_alloc&) {
      return api_->CreateStatus(ORT_FAIL, no_memory_mark);
    } catch (const std::exception& error) {
      return api_->CreateStatus(ORT_FAIL,
                                (std::string(internal_error_mark) + error.what()).c_str());
    }
  }

  /// Calls a function of the form `f(object, &result)`.
  template <typename Object, typename Result>
  Result get(OrtStatus* (*getter)(const Object*, Result*), const Object* object) const {
    Result result{};
    check(getter(object, &result));
    return result;
  }

  /// Calls a pair of the form `count(object, &n)` and `fill(object, items, n)`.
  template <typename Object, typename Item>
  std::vector<Item> list(OrtStatus* (*count)(const Object*, std::size_t*),
                         OrtStatus* (*fill)(const Object*, Item*, std::size_t),
                         const Object* object) const {
    std::vector<Item> items(get(count, object));
    if (!items.empty()) check(fill(object, items.data(), items.size()));
    return items;
  }

 private:
  const OrtApi* api_;
};

}  // namespace ferry::provider
