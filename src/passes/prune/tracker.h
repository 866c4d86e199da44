// What is known of the channels while they are followed through a graph.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "passes/prune/channels.h"

namespace ferry::passes::pruning {

class Tracker {
 public:
  const Track* track_of(const Value* value) const;  ///< Null if nothing is followed in it.
  void set_track(const Value& value, Track track);

  Units new_units(std::size_t count);
  void tie(Unit a, Unit b);
  /// Ties each of `count` equal stretches into one unit, and returns those.
  Units tie_stretches(const Units& units, std::size_t count);
  /// Ties each place of a stretch to the same place of the others, so that all stay of one length.
  void tie_across(const Units& units, std::size_t count);

  /// These must all stay. The first reason that a unit is given is the one that is reported.
  void fix(std::span<const Unit> units, const std::string& reason);

  void add(Edit edit) { found_.edits.push_back(std::move(edit)); }
  void add(Reader reader) { found_.readers.push_back(std::move(reader)); }
  void add_origin(const Node& layer) { found_.origins.push_back({&layer}); }

  Channels finish(const Module& module) &&;

 private:
  Unit root_of(Unit unit);
  std::vector<ChannelGroup> find_bundles(const Module& module) const;

  std::vector<Unit> parents_;
  std::vector<std::size_t> reason_of_;  // By root: a place in `reasons_`, or 0 if it may go.
  std::vector<std::string> reasons_ = {""};
  Channels found_;
};

}  // namespace ferry::passes::pruning
