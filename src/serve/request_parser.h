#pragma once

#include <nlohmann/json.hpp>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "serve/json_data.h"

namespace ferry::serve {

/// Parses an inference request's JSON into a small tree, and the inputs' data beside it. Depth and
/// size are limited while it reads, so a request costs memory only in proportion to its data.
class RequestParser {
 public:
  using Json = nlohmann::json;

  explicit RequestParser(std::string_view text) { Json::sax_parse(text, this); }

  /// Each input's "data" array is null here.
  const Json& tree() const { return tree_; }

  const JsonData* data_of_input(std::size_t index) const {
    const auto found = data_.find(index);
    return found == data_.end() ? nullptr : &found->second;
  }

  // nlohmann::json's SAX interface.
  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string&) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  bool binary(Json::binary_t&) { return false; }
  bool start_object(std::size_t) { return open(Json::object()); }
  bool end_object() { return close(); }

  bool key(std::string& name) {
    if (open_.back()->contains(name)) refuse("the JSON has \"{}\" twice in one object", name);
    key_ = std::move(name);
    return true;
  }

  bool start_array(std::size_t) {
    if (reading_ == nullptr && is_at_data()) {
      add(nullptr);
      reading_ = &data_[open_[1]->size() - 1];
    }
    if (reading_ == nullptr) return open(Json::array());
    in_data([&] { reading_->open_array(); });
    return true;
  }

  bool end_array() {
    if (reading_ == nullptr) return close();
    in_data([&] { reading_->close_array(); });
    if (!reading_->is_open()) reading_ = nullptr;
    return true;
  }

  bool parse_error(std::size_t, const std::string&, const Json::exception& error) {
    const std::string_view message = error.what();
    refuse("the JSON is malformed: {}", message.substr(message.find("] ") + 2, 300));
  }

 private:
  static constexpr std::size_t most_levels = 16;
  static constexpr std::size_t most_values = 100'000;

  bool is_at_data() const {
    return open_.size() == 3 && key_ == "data" && open_[2]->is_object() && open_[1]->is_array() &&
           tree_.contains("inputs") && open_[1] == &tree_["inputs"];
  }

  void in_data(const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      refuse("inputs[{}]: {}", open_[1]->size() - 1, error.what());
    }
  }

  template <typename Value>
  bool add(Value value) {
    if constexpr (std::is_arithmetic_v<Value>) {
      if (reading_ != nullptr) {
        in_data([&] { reading_->add(value); });
        return true;
      }
    }
    insert(std::move(value));
    return true;
  }

  Json& insert(Json value) {
    if (reading_ != nullptr) {
      in_data([&] { refuse("its data holds a JSON {}, expected numbers", value.type_name()); });
    }
    if (++values_ > most_values) {
      refuse("the JSON has more than {} values outside the inputs' data", most_values);
    }
    if (open_.empty()) return tree_ = std::move(value);
    Json& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back(std::move(value))
                             : parent[key_] = std::move(value);
  }

  bool open(Json container) {
    if (open_.size() == most_levels) {
      refuse("the JSON is nested more than {} levels deep", most_levels);
    }
    open_.push_back(&insert(std::move(container)));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Json tree_;
  std::vector<Json*> open_;
  std::string key_;
  std::size_t values_ = 0;
  std::map<std::size_t, JsonData> data_;
  JsonData* reading_ = nullptr;
};

}  // namespace ferry::serve
