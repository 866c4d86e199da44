#include "passes/prune/tracker.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace ferry::passes::pruning {

const Track* Tracker::track_of(const Value* value) const {
  const auto found = found_.tracks.find(value);
  return found == found_.tracks.end() ? nullptr : &found->second;
}

void Tracker::set_track(const Value& value, Track track) {
  found_.tracks[&value] = std::move(track);
}

Units Tracker::new_units(std::size_t count) {
  Units units(count);
  for (Unit& unit : units) unit = parents_.emplace_back(static_cast<Unit>(parents_.size()));
  reason_of_.resize(parents_.size());
  return units;
}

Unit Tracker::root_of(Unit unit) {
  while (parents_[unit] != unit) unit = parents_[unit] = parents_[parents_[unit]];
  return unit;
}

void Tracker::tie(Unit a, Unit b) {
  const auto [older, newer] = std::minmax({root_of(a), root_of(b)});
  parents_[newer] = older;
  if (reason_of_[older] == 0) reason_of_[older] = reason_of_[newer];
}

Units Tracker::tie_stretches(const Units& units, std::size_t count) {
  const std::size_t length = units.size() / count;
  Units stretches(count);
  for (std::size_t i = 0; i < units.size(); ++i) {
    stretches[i / length] = units[i - i % length];
    tie(stretches[i / length], units[i]);
  }
  return stretches;
}

void Tracker::tie_across(const Units& units, std::size_t count) {
  for (std::size_t i = 0; i < units.size(); ++i) tie(units[i % (units.size() / count)], units[i]);
}

void Tracker::fix(std::span<const Unit> units, const std::string& reason) {
  for (const Unit unit : units) {
    std::size_t& known = reason_of_[root_of(unit)];
    if (known == 0) known = reasons_.size();
  }
  reasons_.push_back(reason);
}

// Partition refinement: each value separates the units by how often it holds them.
std::vector<ChannelGroup> Tracker::find_bundles(const Module& module) const {
  std::vector<std::size_t> kind_of(parents_.size());
  std::vector<std::size_t> width_of(parents_.size());
  std::size_t kinds = 0;
  for (const Node* node : module.graph().nodes()) {
    for (const Value* value : node->outputs()) {
      const Track* track = track_of(value);
      if (!track) continue;
      std::map<Unit, std::size_t> counts;
      for (const Unit unit : track->units) ++counts[unit];
      std::map<std::pair<std::size_t, std::size_t>, std::size_t> finer;
      for (const auto& [unit, count] : counts) {
        std::size_t& kind = finer[{kind_of[unit], count}];
        if (kind == 0) kind = ++kinds;
        kind_of[unit] = kind;
        if (width_of[unit] == 0) width_of[unit] = count;
      }
    }
  }

  std::vector<ChannelGroup> bundles;
  std::map<std::size_t, std::size_t> places;  // Of each kind among the bundles.
  for (Unit unit = 0; unit < parents_.size(); ++unit) {
    if (parents_[unit] != unit || reason_of_[unit] != 0) continue;
    const auto [place, is_new] = places.emplace(kind_of[unit], bundles.size());
    if (is_new) bundles.push_back({.width = width_of[unit]});
    bundles[place->second].units.push_back(unit);
  }
  for (const Node* node : module.graph().nodes()) {
    std::set<std::size_t> touched;
    for (const auto* values : {&node->inputs(), &node->outputs()}) {
      for (const Value* value : *values) {
        const Track* track = track_of(value);
        if (!track) continue;
        for (const Unit unit : track->units) {
          if (reason_of_[unit] == 0) touched.insert(kind_of[unit]);
        }
      }
    }
    for (const std::size_t kind : touched) bundles[places.at(kind)].nodes.push_back(node);
  }
  std::erase_if(bundles, [](const ChannelGroup& bundle) { return cuts_of(bundle).empty(); });
  return bundles;
}

Channels Tracker::finish(const Module& module) && {
  const auto resolve = [&](Units& units) {
    for (Unit& unit : units) unit = root_of(unit);
  };
  for (auto& [value, track] : found_.tracks) resolve(track.units);
  for (Edit& edit : found_.edits) resolve(edit.units);
  for (Reader& reader : found_.readers) resolve(reader.units);
  found_.unit_count = parents_.size();
  found_.bundles = find_bundles(module);

  std::vector<bool> may_go(parents_.size());
  for (const ChannelGroup& bundle : found_.bundles) {
    for (const Unit unit : bundle.units) may_go[unit] = true;
  }
  const auto all_stay = [&](const Units& units) {
    return std::ranges::none_of(units, [&](Unit unit) { return may_go[unit]; });
  };
  std::erase_if(found_.readers, [&](const Reader& reader) { return all_stay(reader.units); });
  for (Channels::Origin& origin : found_.origins) {
    const Units& units = track_of(origin.layer->output())->units;
    if (!all_stay(units)) continue;
    const auto fixed = std::ranges::find_if(units, [&](Unit unit) { return reason_of_[unit] > 0; });
    origin.obstacle =
        fixed != units.end()
            ? reasons_[reason_of_[*fixed]]
            : fmt::format("no cut of its {} channels leaves a multiple of {} in each part",
                          units.size(), vector_width);
  }
  return std::move(found_);
}

std::vector<std::size_t> cuts_of(const ChannelGroup& bundle) {
  const std::size_t count = bundle.units.size();
  std::vector<std::size_t> cuts;
  // An axis of one place could be squeezed or broadcast.
  for (std::size_t left = count - 1; left >= 2 && 4 * left >= count; --left) {
    if (left * bundle.width % vector_width == 0) cuts.push_back(count - left);
  }
  return cuts;
}

}  // namespace ferry::passes::pruning
