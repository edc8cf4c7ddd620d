#include <nlohmann/json.hpp>
#include <string>

#include "base/report/escape.h"
#include "conformance/rules/catalogue.h"
#include "conformance/runner/report.h"

namespace fauxband::conformance {
namespace {

using Json = nlohmann::ordered_json;

Json ToJson(const Counts& counts) {
  return {{"passed", counts.passed},
          {"failed", counts.failed},
          {"skipped", counts.skipped},
          {"known", counts.known}};
}

Json ToJson(const CaseResult& result) {
  Json json = {{"name", result.tested.name},   {"level", NameOf(result.tested.level)},
               {"rules", result.tested.rules}, {"result", NameOf(result.verdict)},
               {"seconds", result.seconds},    {"findings", Json::array()}};
  for (const Finding& finding : result.findings) {
    json["findings"].push_back({{"where", PrintableLines(finding.where)},
                                {"check", PrintableLines(finding.check)},
                                {"expected", PrintableLines(finding.expected)},
                                {"observed", PrintableLines(finding.observed)}});
  }
  if (result.verdict == Verdict::kSkipped) json["skip_reason"] = PrintableLines(result.skip_reason);
  if (result.known_deviation) json["known_deviation"] = PrintableLines(*result.known_deviation);
  if (!result.output.empty()) json["output"] = PrintableLines(result.output);
  return json;
}

}  // namespace

std::string JsonReport(const RunResult& run) {
  Json json = {{"ia", Printable(run.ia_name)},
               {"provider", Json::object()},
               {"ok", run.ok()},
               {"conclusion", run.Conclusion()},
               {"seconds", run.seconds()},
               {"counts",
                {{"all", ToJson(run.Count())},
                 {"required", ToJson(run.Count(Level::kRequired))},
                 {"advisory", ToJson(run.Count(Level::kAdvisory))}}},
               {"rules", Json::object()},
               {"cases", Json::array()}};
  for (const auto& [name, value] : run.provider)
    json["provider"][Printable(name)] = Printable(value);
  for (const Chapter& chapter : Catalogue()) {
    for (const Rule& rule : chapter.rules) {
      json["rules"][rule.id] = {{"object", chapter.object}, {"text", rule.text}};
    }
  }
  for (const CaseResult& result : run.cases) json["cases"].push_back(ToJson(result));
  return json.dump(2) + "\n";
}

}  // namespace fauxband::conformance
