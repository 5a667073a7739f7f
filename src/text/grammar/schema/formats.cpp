#include "text/grammar/schema/formats.h"

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "text/grammar/regex.h"

namespace benthic::grammar {
namespace {

struct Format {
  std::string pattern;
  uint32_t max_length = unbounded;
  std::optional<Language> language;  // made on first use
};

using Formats = std::map<std::string_view, Format>;

// RFC 3339, without leap seconds and the year 0, which many libraries refuse.
void add_times(Formats& formats) {
  const std::string day = R"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)";
  const std::string leap_year = R"(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)";
  const std::string date = R"((?!0000)(\d{4}-()" + day + ")|(" + leap_year + ")-02-29)";
  const std::string minute = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = minute + R"(:[0-5]\d(\.\d{1,9})?(Z|[+-])" + minute + ")";
  formats["date"] = {date};
  formats["time"] = {time};
  formats["date-time"] = {date + "T" + time};

  const std::string n = R"(\d{1,9})";
  const auto units = [&](char large, char middle, char small) {
    return fmt::format("({0}{1}({0}{2}({0}{3})?)?|{0}{2}({0}{3})?|{0}{3})", n, large, middle, small);
  };
  formats["duration"] = {fmt::format("P({0}(T{1})?|T{1}|{2}W)", units('Y', 'M', 'D'), units('H', 'M', 'S'), n)};
}

std::string ipv6() {
  const auto groups = [](int most) {
    return most == 0 ? "" : fmt::format("({0}(:{0}){{0,{1}}})?", "[0-9a-fA-F]{1,4}", most - 1);
  };
  std::string pattern = "[0-9a-fA-F]{1,4}(:[0-9a-fA-F]{1,4}){7}";
  for (int before = 0; before <= 7; ++before) pattern += "|" + groups(before) + "::" + groups(7 - before);
  return pattern;
}

void add_addresses(Formats& formats) {
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  formats["ipv4"] = {octet + R"((\.)" + octet + "){3}"};
  formats["ipv6"] = {ipv6()};

  const std::string label = "[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?";
  formats["hostname"] = {label + R"((\.)" + label + ")*", 253};
  const std::string atom = "[a-zA-Z0-9!#$%&'*+/=?^_`{|}~-]+";
  const std::string domain = "[a-zA-Z0-9]+(-+[a-zA-Z0-9]+)*";
  formats["email"] = {fmt::format(R"({0}(\.{0})*@{1}(\.{1})+)", atom, domain), 254};
}

// RFC 3986, without hosts in brackets.
void add_uris(Formats& formats) {
  const auto one = [](std::string_view more) {
    return fmt::format("([a-zA-Z0-9._~!$&'()*+,;={}-]|%[0-9a-fA-F]{{2}})", more);
  };
  const std::string segments = "(/" + one(":@/") + "*)?";
  const std::string from_host = "//(" + one(":") + "*@)?" + one("") + R"(*(:\d{1,5})?)" + segments;
  const std::string ending = R"((\?)" + one(":@/?") + "*)?(#" + one(":@/?") + "*)?";
  const std::string absolute = "[a-zA-Z][a-zA-Z0-9+.-]*:(" + from_host + "|/?(" + one(":@") + "+" + segments + ")?)";
  const std::string relative =
      from_host + "|/(" + one(":@") + "+" + segments + ")?|(" + one("@") + "+" + segments + ")?";
  formats["uri"] = {absolute + ending};
  formats["uri-reference"] = {"(" + absolute + "|" + relative + ")" + ending};
}

Formats all_formats() {
  Formats formats;
  add_times(formats);
  add_addresses(formats);
  add_uris(formats);
  formats["uuid"] = {"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"};
  formats["json-pointer"] = {"(/([^~]|~[01])*)?"};
  return formats;
}

}  // namespace

const Language* format_language(std::string_view name) {
  static Formats formats = all_formats();
  static std::mutex mutex;
  const auto found = formats.find(name);
  if (found == formats.end()) return nullptr;
  Format& format = found->second;
  const std::scoped_lock lock(mutex);
  if (!format.language) format.language = regex_matching(format.pattern).with_length(0, format.max_length);
  return &*format.language;
}

}  // namespace benthic::grammar
