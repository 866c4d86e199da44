#include "backends/ort/dry_run.h"

#include <fstream>
#include <optional>
#include <set>
#include "backends/ort/providers/engine_cache.h"
#include "backends/ort/providers/setup.h"
#include "backends/ort/session.h"

#include "backends/ort/providers/placement.h"
#include "base/json.h"
#include "os/temporary_folder.h"

namespace ferry {
namespace {

using Declined = InspectReport::Declined;

/// Groups the lines that the provider's option `reasons` wrote, the largest group first.
std::vector<Declined> read_reasons(const std::filesystem::path& path,
                                   const std::vector<PlacedNode>& placed) {
  std::vector<Json> rows;
  std::map<std::string, std::size_t> by_output;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    Json row = Json::parse(line);
    const auto [entry, is_new] = by_output.emplace(row["output"], rows.size());
    if (is_new) rows.emplace_back();
    rows[entry->second] = std::move(row);
  }
  // A node that was offered may since have been inlined, folded or fused.
  std::set<std::pair<std::string, std::string>> on_cpu;
  for (const PlacedNode& node : placed) {
    if (node.is_on_cpu) on_cpu.emplace(node.name, node.op.substr(node.op.rfind(':') + 1));
  }
  std::vector<Declined> groups;
  for (const Json& row : rows) {
    const std::string name = row["name"], op = row["op"], reason = row["reason"];
    if (reason.empty() || !on_cpu.contains({name, op})) continue;
    auto group = std::ranges::find_if(
        groups, [&](const Declined& each) { return each.op == op && each.reason == reason; });
    if (group == groups.end()) group = groups.insert(group, {op, reason});
    group->nodes.push_back(name.empty() ? row["output"].get<std::string>() : name);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Declined& each) { return each.nodes.size(); });
  return groups;
}

}  // namespace

PlacedNodes place_nodes(const std::filesystem::path& model, const Provider& provider) {
  const LoadedProvider& loaded = load_provider(provider);
  const OrtLibrary& ort = loaded.ort;
  const ModelHeader header = read_header(model);
  // Nodes are placed before the later optimizations and the packing, which would only take time.
  const auto owner =
      new_session_options(ort, header, Options::Optimization::basic, provider.rewrites_off);
  OrtSessionOptions* settings = owner.get();
  set_config(ort, settings, "session.disable_prepacking", "1");
  Options options{.threads = 1};
  std::optional<TemporaryFolder> folder;
  if (provider.explains_itself) {
    options.provider_options["reasons"] = (folder.emplace().path() / "reasons.jsonl").string();
  }
  const ProviderSetup setup(loaded, header, options, model);
  setup.add_to(settings);
  const PlacementRecorder recorder(ort, settings);
  const OrtPointer<OrtSession> session = open_session(ort, *settings, {}, model);
  PlacedNodes placement{recorder.nodes(session.get(), header)};
  if (folder) {
    placement.declined = read_reasons(options.provider_options["reasons"], placement.nodes);
  }
  return placement;
}

}  // namespace ferry
