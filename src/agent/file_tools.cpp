#include "agent/file_tools.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "agent/json.h"
#include "agent/line_reader.h"
#include "agent/result_text.h"
#include "agent/text_forms.h"
#include "base/error.h"
#include "text/utf8.h"

namespace benthic {
namespace {

using Kind = FolderItem::Kind;

constexpr size_t kFooterBytes = 128;
constexpr size_t kHintBytes = 400;
constexpr size_t kMatchBytes = 300;  // of a matching line
constexpr int kMostMatches = 50;
constexpr size_t kSignatureBytes = 16;

// These are in every prompt, so they are short. Without a minimum, a small model reads one line in each round.
const Tool kReadFile{"read_file", "Read a text file. A path is relative, such as \"a.txt\".", R"({
  "type": "object",
  "properties": {
    "path": {"type": "string"},
    "start_line": {"type": "integer", "minimum": 1},
    "max_lines": {"type": "integer", "minimum": 50}},
  "required": ["path"]})"};
constexpr const char* kReadsImagesToo = "Read a text file, or look at an image. A path is relative, such as \"a.txt\".";
const Tool kListFiles{"list_files", "List the files in a folder. A path is relative, such as \"src\" or \".\".", R"({
  "type": "object",
  "properties": {"path": {"type": "string"}},
  "required": ["path"]})"};
const Tool kSearchFiles{"search_files", "Find the lines that contain some words, in all files or under a path.", R"({
  "type": "object",
  "properties": {"words": {"type": "string"}, "path": {"type": "string"}},
  "required": ["words"]})"};

// Lines of valid UTF-8, up to a limit.
class Page {
 public:
  explicit Page(size_t bytes) : bytes_(bytes) {}

  // False, adding nothing, if the line does not fit.
  bool add(std::string_view line) {
    const std::string valid = repair_utf8(line);
    if (text_.size() + valid.size() + 1 > bytes_) return false;
    text_ += valid + "\n";
    is_repaired_ = is_repaired_ || valid != line;
    return true;
  }

  bool empty() const { return text_.empty(); }
  std::string text() const { return is_repaired_ ? with_footer("") : text_.substr(0, text_.size() - 1); }
  std::string with_footer(const std::string& footer) const {
    const char* note = is_repaired_ ? "Not all of this is UTF-8, so some letters are lost." : "";
    return fmt::format("{}[{}{}{}]", text_, note, is_repaired_ && !footer.empty() ? " " : "", footer);
  }

 private:
  size_t bytes_;
  std::string text_;
  bool is_repaired_ = false;
};

int64_t count_in(const JsonField& field, int64_t fallback) {
  if (!field) return fallback;
  // JSON Schema counts 2.0 as an integer.
  const double number = field.value().is_number() ? field.value().real() : 0;
  if (number < 1 || number != std::floor(number)) field.refuse("expected a whole number, from 1");
  return static_cast<int64_t>(std::min(number, 1e18));
}

std::string listing(const ConfinedFile& folder, size_t bytes) {
  const std::vector<FolderItem> items = folder.items();
  Page page(bytes);
  for (size_t shown = 0; shown < items.size(); ++shown) {
    const FolderItem& item = items[shown];
    // Whole paths, which a small model can copy into its next call.
    if (page.add((folder.path() / item.name).string() + (item.kind == Kind::folder ? "/" : ""))) continue;
    return page.with_footer(fmt::format("And {} more. search_files finds a file by its name.", items.size() - shown));
  }
  return items.empty() ? "The folder is empty." : page.text();
}

// As many of a file's next bytes as there are, up to `most`.
std::string next_bytes(ConfinedFile& file, size_t most) {
  std::string bytes(most, '\0');
  size_t size = 0;
  for (size_t got = 1; got > 0 && size < most; size += got) got = file.read(std::span(bytes).subspan(size));
  bytes.resize(size);
  return bytes;
}

// The lines and paths that contain every one of some words, in either case.
class Search {
 public:
  Search(const ConfinedFolder& root, const std::string& words, size_t bytes, std::stop_token stop)
      : root_(root), page_(bytes), stop_(std::move(stop)) {
    std::istringstream stream(lower_case_in_place(words));
    for (std::string word; stream >> word;) words_.push_back(word);
    if (words_.empty()) fail(ErrorKind::invalid_argument, "there are no words to search for; give at least one");
  }

  std::string under(ConfinedFile start) {
    visit(std::move(start));
    if (is_full_) return page_.with_footer("There are more matches. Add a word, or give a path.");
    return page_.empty() ? "Nothing contains all of those words. Try fewer, or others." : page_.text();
  }

 private:
  // Where the first word is, if all are there.
  size_t match(const std::string& text) const {
    const std::string lower = lower_case_in_place(text);
    const auto occurs = [&lower](const std::string& word) { return lower.find(word) != std::string::npos; };
    return std::ranges::all_of(words_, occurs) ? lower.find(words_.front()) : std::string::npos;
  }

  void add(const std::string& line) { is_full_ = is_full_ || ++matches_ > kMostMatches || !page_.add(line); }

  void visit(ConfinedFile file) {
    const std::filesystem::path path = file.path();
    if (!file.is_folder()) return scan(path, LineReader(std::move(file), stop_));
    for (const FolderItem& item : file.items()) {
      if (stop_.stop_requested()) fail(ErrorKind::cancelled, "the search was cancelled");
      if (is_full_) return;
      // What a link may lead to is found under its own name.
      if (item.name.starts_with('.') || item.kind == Kind::link || item.kind == Kind::other) continue;
      if (match(item.name) != std::string::npos)
        add((path / item.name).string() + (item.kind == Kind::folder ? "/" : ""));
      try {
        visit(root_.open(path / item.name));
      } catch (const Error& error) {
        // Binary, unreadable and vanished files are passed over.
        if (error.kind() == ErrorKind::cancelled) throw;
      }
    }
  }

  void scan(const std::filesystem::path& path, LineReader lines) {
    for (std::string line; !is_full_ && lines.next(line);) {
      const size_t place = match(line);
      if (place == std::string::npos) continue;
      size_t start = line.size() <= kMatchBytes ? 0 : place - std::min(place, kMatchBytes / 3);
      while (start > 0 && (line[start] & 0xC0) == 0x80) --start;
      const std::string rest = repair_utf8(std::string_view(line).substr(start, 2 * kMatchBytes));
      add(fmt::format("{}:{}: {}{}{}", path.string(), lines.number(), start > 0 ? "..." : "",
                      start_of(rest, kMatchBytes), rest.size() > kMatchBytes ? "..." : ""));
    }
  }

  const ConfinedFolder& root_;
  std::vector<std::string> words_;
  Page page_;
  std::stop_token stop_;
  int matches_ = 0;
  bool is_full_ = false;
};

class FileTools {
 public:
  FileTools(const std::filesystem::path& root, size_t result_bytes, bool sees)
      : root_(root), page_bytes_(std::max(result_bytes, 2 * kFooterBytes) - kFooterBytes), sees_(sees) {}

  MixedText read(const JsonField& arguments, const std::stop_token& stop) const {
    const std::string path = arguments["path"].string();
    const int64_t first = count_in(arguments["start_line"], 1);
    const int64_t most = count_in(arguments["max_lines"], INT64_MAX);
    ConfinedFile file = open(path);
    if (file.is_folder()) {
      fail(ErrorKind::invalid_argument, "{} is a folder. It has:\n{}", path, listing(file, kHintBytes));
    }
    if (Image::is_image(next_bytes(file, kSignatureBytes))) return show(path);

    LineReader lines(open(path), stop);
    Page page(page_bytes_);
    for (std::string line; lines.next(line);) {
      const int64_t number = lines.number();
      if (number < first || (number - first < most && page.add(line))) continue;
      if (!page.empty()) return page.with_footer(fmt::format("The file goes on at start_line {}.", number));
      page.add(start_of(repair_utf8(line), page_bytes_ - 1));
      return page.with_footer(fmt::format("Line {} is too long, and is cut here.", number));
    }
    if (lines.number() == 0) return "The file is empty.";
    if (page.empty()) fail(ErrorKind::invalid_argument, "{} ends at line {}, before start_line", path, lines.number());
    return page.text();
  }

  std::string list(const JsonField& arguments, const std::stop_token&) const {
    const std::string path = arguments["path"].string_or_empty();
    const ConfinedFile folder = open(path);
    if (!folder.is_folder()) fail(ErrorKind::invalid_argument, "{} is a file; read it with read_file", path);
    return listing(folder, page_bytes_);
  }

  std::string search(const JsonField& arguments, const std::stop_token& stop) const {
    return Search(root_, arguments["words"].string(), page_bytes_, stop)
        .under(open(arguments["path"].string_or_empty()));
  }

 private:
  MixedText show(const std::string& path) const {
    if (!sees_) fail(ErrorKind::unsupported, "{} is an image, which you cannot see: you read only text", path);
    ConfinedFile file = open(path);
    if (file.size() > kMostImageBytes) {
      fail(ErrorKind::invalid_argument, "{} has {} bytes, and the limit for an image is {}", path, file.size(),
           kMostImageBytes);
    }
    const Image image(next_bytes(file, file.size()), path);
    MixedText shown(fmt::format("{} is {}:\n", path, describe(image)));
    shown.add_image(image);
    return shown;
  }

  // A model writes an accented letter as one character, however the folder's listing spelt it.
  ConfinedFile open_in_either_form(const std::string& path) const {
    try {
      return root_.open(path);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found) throw;
      return root_.open(decomposed(path));
    }
  }

  // A model that guessed a path is shown what there is.
  ConfinedFile open(const std::string& path) const {
    try {
      return open_in_either_form(path);
    } catch (const Error& error) {
      fail(error.kind(), "{}. The top folder has:\n{}", error.what(), listing(root_.open("."), kHintBytes));
    }
  }

  ConfinedFolder root_;
  size_t page_bytes_;
  bool sees_;
};

}  // namespace

void add_file_tools(ToolRegistry& tools, const std::filesystem::path& root, size_t result_bytes, bool sees) {
  const auto files = std::make_shared<const FileTools>(root, result_bytes, sees);
  const auto add = [&](const Tool& definition, auto method) {
    tools.add({definition, [files, method](std::string_view arguments, const std::stop_token& stop) {
                 return ((*files).*method)(JsonField::parse(arguments, "the arguments"), stop);
               }});
  };
  add(sees ? Tool{kReadFile.name, kReadsImagesToo, kReadFile.parameters} : kReadFile, &FileTools::read);
  add(kListFiles, &FileTools::list);
  add(kSearchFiles, &FileTools::search);
}

}  // namespace benthic
