// From a word to its tokens: WordPiece, byte-pair encoding and Unigram.
#include <algorithm>
#include <cmath>
#include <optional>
#include <queue>
#include <unordered_map>

#include "text/steps/letters.h"
#include "text/steps/steps.h"

namespace ferry::text {
namespace {

class Vocabulary {
 public:
  Vocabulary() = default;
  explicit Vocabulary(const Json& ids) {
    for (const auto& item : ids.items()) add(item.key(), item.value());
  }

  void add(const std::string& token, std::int32_t id) {
    ids_[token] = id;
    longest_ = std::max(longest_, token.size());
  }

  std::optional<std::int32_t> find(std::string_view token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

  std::int32_t at(std::string_view token) const {
    if (const auto id = find(token)) return *id;
    refuse("names the token \"{}\", which its vocabulary lacks", token);
  }

  std::size_t longest() const { return longest_; }  ///< In bytes.

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };

  std::unordered_map<std::string, std::int32_t, Hash, std::equal_to<>> ids_;
  std::size_t longest_ = 0;
};

/// The longest token that fits, again and again. If none does, the whole word is unknown.
class WordPiece {
 public:
  explicit WordPiece(const Json& json)
      : vocabulary_(json.at("vocab")),
        unknown_(vocabulary_.at(json.at("unk_token").get<std::string>())),
        prefix_(setting<std::string>(json, "continuing_subword_prefix", "##")),
        most_letters_(setting(json, "max_input_chars_per_word", 100)) {}

  void operator()(std::string_view word, Ids& ids) const {
    const std::size_t before = ids.size();
    if (std::ranges::count_if(word, starts_letter) <= most_letters_ && add_pieces(word, ids))
      return;
    ids.resize(before);
    ids.push_back(unknown_);
  }

 private:
  bool add_pieces(std::string_view word, Ids& ids) const {
    for (std::string_view prefix; !word.empty(); prefix = prefix_) {
      std::string piece = std::string(prefix).append(word.substr(0, vocabulary_.longest()));
      std::optional<std::int32_t> id;
      while (piece.size() > prefix.size() && !(id = vocabulary_.find(piece))) piece.pop_back();
      if (!id) return false;
      ids.push_back(*id);
      word.remove_prefix(piece.size() - prefix.size());
    }
    return true;
  }

  Vocabulary vocabulary_;
  std::int32_t unknown_;
  std::string prefix_;
  int most_letters_;
};

/// Starts from letters, and merges the pair of the lowest rank until none is left.
class BytePairs {
 public:
  explicit BytePairs(const Json& json)
      : vocabulary_(json.at("vocab")),
        suffix_(setting<std::string>(json, "end_of_word_suffix", "")),
        takes_whole_words_(setting(json, "ignore_merges", false)) {
    if (setting(json, "dropout", 0.0) > 0) refuse_part("setting", "dropout");
    if (setting(json, "fuse_unk", false)) refuse_part("setting", "fuse_unk");
    if (!setting<std::string>(json, "continuing_subword_prefix", "").empty())
      refuse_part("setting", "continuing_subword_prefix");
    if (const Json& unknown = part_of(json, "unk_token"); !unknown.is_null())
      unknown_ = vocabulary_.find(unknown.get<std::string>());
    std::int32_t rank = 0;
    for (const Json& merge : json.at("merges")) {
      // ["a", "b"], or in older files "a b".
      std::string left = merge.is_array() ? merge.at(0) : merge;
      const std::string right =
          merge.is_array() ? merge.at(1).get<std::string>() : left.substr(left.find(' ') + 1);
      if (!merge.is_array()) left = left.substr(0, left.find(' '));
      merges_[key_of(vocabulary_.at(left), vocabulary_.at(right))] = {rank++,
                                                                      vocabulary_.at(left + right)};
    }
  }

  void operator()(std::string_view word, Ids& ids) const {
    if (const auto whole = takes_whole_words_ ? vocabulary_.find(word) : std::nullopt)
      return ids.push_back(*whole);
    std::vector<Symbol> symbols;
    for (std::size_t at = 0, end = 0; at < word.size(); at = end) {
      end = next_letter(word, at);
      const auto id = vocabulary_.find(std::string(word.substr(at, end - at)) +
                                       (end < word.size() ? "" : suffix_));
      const int place = static_cast<int>(symbols.size());
      if (id || unknown_) symbols.push_back({id ? *id : *unknown_, place - 1, place + 1});
    }
    merge_all(symbols);
    for (const Symbol& symbol : symbols) {
      if (symbol.id != merged_away) ids.push_back(symbol.id);
    }
  }

 private:
  struct Symbol {
    std::int32_t id;
    int previous, next;
  };
  struct Merge {
    std::int32_t rank, id;
  };
  static constexpr std::int32_t merged_away = -1;

  static std::uint64_t key_of(std::uint32_t left, std::uint32_t right) {
    return std::uint64_t{left} << 32 | right;
  }

  const Merge* merge_at(const std::vector<Symbol>& symbols, int place) const {
    if (place < 0 || symbols[place].next >= std::ssize(symbols)) return nullptr;
    const auto found = merges_.find(key_of(symbols[place].id, symbols[symbols[place].next].id));
    return found == merges_.end() ? nullptr : &found->second;
  }

  /// With a heap, since a word may be a megabyte of one letter.
  void merge_all(std::vector<Symbol>& symbols) const {
    using Offer = std::pair<std::int32_t, int>;  // A rank and a place.
    std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
    const auto offer = [&](int place) {
      if (const Merge* merge = merge_at(symbols, place)) offers.emplace(merge->rank, place);
    };
    for (int place = 0; place < std::ssize(symbols); ++place) offer(place);
    while (!offers.empty()) {
      const auto [rank, place] = offers.top();
      offers.pop();
      const Merge* merge = merge_at(symbols, place);
      if (merge == nullptr || merge->rank != rank) continue;
      Symbol& left = symbols[place];
      symbols[left.next].id = merged_away;
      left = {merge->id, left.previous, symbols[left.next].next};
      if (left.next < std::ssize(symbols)) symbols[left.next].previous = place;
      offer(left.previous);
      offer(place);
    }
  }

  Vocabulary vocabulary_;
  std::string suffix_;
  bool takes_whole_words_;
  std::optional<std::int32_t> unknown_;
  std::unordered_map<std::uint64_t, Merge> merges_;
};

/// The likeliest way to cut the word, by Viterbi. Unknown letters in a row make one token.
class Unigram {
 public:
  explicit Unigram(const Json& json) : unknown_(json.at("unk_id")) {
    constexpr double penalty_of_unknown = 10;
    for (const Json& entry : json.at("vocab")) {
      vocabulary_.add(entry.at(0), static_cast<std::int32_t>(scores_.size()));
      unknown_score_ =
          std::min(unknown_score_, scores_.emplace_back(entry.at(1)) - penalty_of_unknown);
    }
  }

  void operator()(std::string_view word, Ids& ids) const {
    struct Path {
      double score = -std::numeric_limits<double>::infinity();
      std::size_t start = 0;  ///< Of its last token.
      std::int32_t id = 0;
    };
    std::vector<Path> best(word.size() + 1);
    best[0].score = 0;
    for (std::size_t start = 0; start < word.size(); start = next_letter(word, start)) {
      const std::size_t nearest = next_letter(word, start);
      const std::size_t farthest =
          std::min(word.size(), start + std::max<std::size_t>(vocabulary_.longest(), 4));
      for (std::size_t end = nearest; end <= farthest; end = next_letter(word, end)) {
        const auto id = vocabulary_.find(word.substr(start, end - start));
        const double score = best[start].score + (id ? scores_[*id] : unknown_score_);
        if ((id || end == nearest) && score > best[end].score)
          best[end] = {score, start, id.value_or(unknown_)};
      }
    }
    const auto before = std::ssize(ids);
    for (std::size_t end = word.size(); end > 0; end = best[end].start) {
      if (best[end].id != unknown_ || std::ssize(ids) == before || ids.back() != unknown_)
        ids.push_back(best[end].id);
    }
    std::reverse(ids.begin() + before, ids.end());
  }

 private:
  Vocabulary vocabulary_;
  std::vector<double> scores_;
  std::int32_t unknown_;
  double unknown_score_ = 0;
};

}  // namespace

WordModel make_word_model(const Json& json) {
  // Older files leave the type out.
  const char* implied = json.contains("merges")                     ? "BPE"
                        : json.contains("unk_id")                   ? "Unigram"
                        : json.contains("max_input_chars_per_word") ? "WordPiece"
                                                                    : "WordLevel";
  const std::string type = setting<std::string>(json, "type", implied);
  if (setting(json, "byte_fallback", false)) refuse_part("model", type + " with byte_fallback");
  if (type == "WordPiece") return WordPiece(json);
  if (type == "BPE") return BytePairs(json);
  if (type == "Unigram") return Unigram(json);
  refuse_part("model", type);
}

}  // namespace ferry::text
