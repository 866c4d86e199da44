#include "base/report_json.h"
#include "inspect/page.h"
#include "inspect/report.h"

namespace ferry::inspection {

std::string to_html(const InspectReport& report) {
  constexpr std::string_view mark = "REPORT_JSON";
  const std::size_t place = page_template.find(mark);
  std::string page(page_template.substr(0, place));
  // Without a "<", no name can end the script element that holds the report.
  for (const char letter : json_text(report)) {
    page += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  return page.append(page_template.substr(place + mark.size()));
}

}  // namespace ferry::inspection
