#include "image/yaml.h"

#include <yaml.h>
#include <nlohmann/json.hpp>

#include <new>

#include "base/error.h"
#include "image/strict_json.h"
#include "os/file.h"

namespace ferry {
namespace {

using Json = nlohmann::json;

class Parser {
 public:
  explicit Parser(std::string_view text) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, as_bytes(text).data(), text.size());
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Json document() {
    next();
    if (next() != YAML_DOCUMENT_START_EVENT) return {};
    next();
    Json json = value(0);
    next();  // It finds what should not follow.
    return json;
  }

 private:
  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) {
      refuse("line {}: {}", parser_.problem_mark.line + 1,
             parser_.problem != nullptr ? parser_.problem : "there is not enough memory");
    }
    return event_.type;
  }

  Json value(int level) {
    if (level > most_json_levels) refuse("it is nested more than {} levels deep", most_json_levels);
    if (event_.type == YAML_SCALAR_EVENT) {
      return as_text({event_.data.scalar.value, event_.data.scalar.length});
    }
    Json json;
    if (event_.type == YAML_SEQUENCE_START_EVENT) {
      json = Json::array();
      while (next() != YAML_SEQUENCE_END_EVENT) json.push_back(value(level + 1));
    } else if (event_.type == YAML_MAPPING_START_EVENT) {
      json = Json::object();
      while (next() != YAML_MAPPING_END_EVENT) add_entry(json, level + 1);
    }
    return json;
  }

  void add_entry(Json& object, int level) {
    const std::size_t line = event_.start_mark.line + 1;
    const Json key = value(level);
    if (!key.is_string()) refuse("line {}: the key is {}; expected a word", line, excerpt(key));
    next();
    if (!object.emplace(key.get<std::string>(), value(level)).second) {
      refuse("line {}: the key {} is there twice; keep one", line, excerpt(key));
    }
  }

  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

}  // namespace

Json parse_yaml(std::string_view text) { return Parser(text).document(); }

}  // namespace ferry
