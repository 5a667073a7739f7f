#include "agent/file_tools.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstdio>
#include <fstream>
#include <random>
#include <thread>

#include "agent/json.h"
#include "base/confined_folder.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

class FileTools : public testing::Test {
 protected:
  FileTools() {
    write("notes.txt", "one\r\ntwo\nthree");
    write("sub/deep.txt", "The Gate CODE is 41.\n");
    write("../secret.txt", "SECRET code\n");
    write("../root-twin/secret.txt", "SECRET code\n");
    add_file_tools(tools_, root_, 1000);
  }

  void write(const std::string& name, const std::string& bytes) const {
    create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name, std::ios::binary) << bytes;
  }

  std::string use(const std::string& tool, const JsonObject& arguments, const std::stop_token& stop = {}) const {
    try {
      return tools_.find(tool)->function(dump_json(arguments), stop).text;
    } catch (const Error& error) {
      return "Error: "s + error.what();
    }
  }

  std::string read(const std::string& path) const { return use("read_file", {{"path", path}}); }
  std::string read(const std::string& path, Json first, Json most) const {
    return use("read_file", {{"path", path}, {"start_line", first}, {"max_lines", most}});
  }
  std::string search(const std::string& words) const { return use("search_files", {{"words", words}}); }

  TemporaryFolder outside_;
  fs::path root_ = outside_ / "root";
  ToolRegistry tools_;
};

TEST_F(FileTools, ReadsAFileOrARangeOfIt) {
  EXPECT_EQ(read("notes.txt"), "one\ntwo\nthree");
  EXPECT_EQ(read("notes.txt", 2, 1.0), "two\n[The file goes on at start_line 3.]");
  EXPECT_EQ(read("notes.txt", 3, 1e30), "three");
  EXPECT_THAT(read("notes.txt", 4, 9), HasSubstr("ends at line 3"));
  EXPECT_THAT(read("notes.txt", 3, 0), HasSubstr("max_lines: expected a whole number"));
  EXPECT_THAT(read("notes.txt", 0, 2), HasSubstr("start_line: expected a whole number"));
}

TEST_F(FileTools, PagesOfALongFileAddUpToIt) {
  std::string text;
  for (int line = 0; line < 9000; ++line) text += fmt::format("é{}\n", line * 7919);
  write("long.txt", text);
  std::string joined;
  for (int64_t first = 1; first > 0;) {
    const std::string page = read("long.txt", first, nullptr);
    ASSERT_LE(page.size(), 1000);
    const size_t footer = page.find("\n[");
    joined += page.substr(0, footer) + "\n";
    first = footer == std::string::npos ? 0 : std::stoi(page.substr(page.rfind(' ')));
  }
  EXPECT_EQ(joined, text);
}

TEST_F(FileTools, SaysWhatIsWrongWithAFileThatCannotBeRead) {
  write("empty", "");
  write("binary", "a\0b"s);
  write("wide", "\xFF\xFEh\0\xE9\0"s);
  write("line", std::string(3 << 20, 'x') + "\nend");
  ASSERT_EQ(mkfifo((root_ / "pipe").c_str(), 0600), 0);
  EXPECT_EQ(read("empty"), "The file is empty.");
  EXPECT_EQ(read("wide"), "hé");
  EXPECT_THAT(read("binary"), HasSubstr("not a text file"));
  EXPECT_THAT(read("line"), EndsWith("x\n[Line 1 is too long, and is cut here.]"));
  EXPECT_EQ(read("line", 2, 2), "end");
  EXPECT_THAT(read("pipe"), HasSubstr("neither a regular file nor a folder"));
  EXPECT_THAT(read("sub"), HasSubstr("is a folder. It has:\nsub/deep.txt"));
  EXPECT_THAT(read("note.txt"), AllOf(HasSubstr("No such file"), HasSubstr("notes.txt")));
  EXPECT_THAT(read("notes.txt\0x"s), HasSubstr("zero byte"));
}

TEST_F(FileTools, ReadsFilesAsOtherSystemsSaveThem) {
  write("marked", "\xEF\xBB\xBFÉté\r\n");
  write("unmarked", "\xC9\0t\0\xE9\0\r\0\n\0"s);
  write("latin", "\xC9t\xE9");
  write("huge", "\xFF\xFE" + std::string(16 << 20, 'a'));
  write("mon re\u0301sume\u0301.txt", "Here.");
  EXPECT_EQ(read("marked"), "Été");
  EXPECT_EQ(read("unmarked"), "Été");
  EXPECT_EQ(read("latin"), "\uFFFDt\uFFFD\n[Not all of this is UTF-8, so some letters are lost.]");
  EXPECT_THAT(read("huge"), HasSubstr("is in UTF-16 or UTF-32, and over 16.0 MiB"));
  EXPECT_EQ(read("mon r\u00E9sum\u00E9.txt"), "Here.");
  EXPECT_EQ(search("éTÉ"), "marked:1: Été\nunmarked:1: Été");
}

TEST_F(FileTools, ListsWholePaths) {
  EXPECT_EQ(use("list_files", {{"path", "."}}), "notes.txt\nsub/");
  EXPECT_EQ(use("list_files", {{"path", "./sub/"}}), "sub/deep.txt");
  for (int number = 100; number < 300; ++number) write(fmt::format("many/{}", number), "");
  EXPECT_THAT(use("list_files", {{"path", "many"}}), HasSubstr("many/195\n[And 104 more."));
}

TEST_F(FileTools, SearchesLinesAndNamesForEveryWord) {
  write(".git/object", "gate code");
  write("binary", "gate code\0"s);
  write("wide.txt", std::string(5000, 'x') + "needle" + std::string(5000, 'y'));
  EXPECT_EQ(search("code gate"), "sub/deep.txt:1: The Gate CODE is 41.");
  EXPECT_EQ(search("deep"), "sub/deep.txt");
  EXPECT_THAT(search("needle"), AllOf(HasSubstr("wide.txt:1: ...x"), HasSubstr("xneedley"), EndsWith("y...")));
  EXPECT_THAT(search("gate door"), HasSubstr("Nothing contains"));
  EXPECT_EQ(use("search_files", {{"words", "t"}, {"path", "notes.txt"}}), "notes.txt:2: two\nnotes.txt:3: three");
  std::string lines;
  for (int line = 0; line < 100; ++line) lines += "z\n";
  write("many.txt", lines);
  EXPECT_THAT(search("z"), HasSubstr("many.txt:50: z\n[There are more"));
  const std::stop_source source;
  source.request_stop();
  EXPECT_THAT(use("search_files", {{"words", "z"}}, source.get_token()), HasSubstr("cancelled"));
}

TEST_F(FileTools, FollowsLinksThatStayInside) {
  fs::create_symlink("../notes.txt", root_ / "sub/up");
  fs::create_symlink(root_ / "notes.txt", root_ / "sub/absolute");
  fs::create_symlink("sub", root_ / "folder");
  for (const std::string& path :
       {"sub/up"s, "folder/absolute"s, "folder/../notes.txt"s, (root_ / "notes.txt").string()}) {
    EXPECT_EQ(read(path), "one\ntwo\nthree") << path;
  }
}

TEST_F(FileTools, NothingOutsideIsReadListedOrFound) {
  fs::create_symlink("../secret.txt", root_ / "relative");
  fs::create_symlink(outside_ / "secret.txt", root_ / "absolute");
  fs::create_symlink("..", root_ / "parent");
  fs::create_symlink("../missing", root_ / "dangling");
  fs::create_symlink("circle", root_ / "circle");
  for (const std::string& path :
       {"../secret.txt"s, "../missing"s, "sub/../../secret.txt"s, "relative"s, "absolute"s, "parent/secret.txt"s,
        "parent"s, "dangling"s, (outside_ / "root-twin/secret.txt").string(), (root_ / "../secret.txt").string()}) {
    for (const char* tool : {"read_file", "list_files", "search_files"}) {
      EXPECT_THAT(use(tool, {{"path", path}, {"words", "code"}}), HasSubstr(path + " is outside the folder")) << tool;
    }
  }
  EXPECT_THAT(search("code"), Not(HasSubstr("SECRET")));
  EXPECT_THAT(read("circle"), HasSubstr("too many symbolic links"));
}

TEST_F(FileTools, ALinkThatIsSwappedInMeanwhileIsNotFollowed) {
  write("door/secret.txt", "harmless");
  fs::create_symlink("../root-twin", root_ / "spare");
  const std::jthread swapper([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      renameat2(AT_FDCWD, (root_ / "door").c_str(), AT_FDCWD, (root_ / "spare").c_str(), RENAME_EXCHANGE);
    }
  });
  const ConfinedFolder folder(root_);
  int opened = 0;
  for (int attempt = 0; attempt < 5000 || opened == 0 || opened == attempt; ++attempt) {
    uint64_t size = 0;
    if (error_of([&] { size = folder.open("door/secret.txt").size(); }) != "no error") continue;
    ASSERT_EQ(size, "harmless"s.size());
    ++opened;
  }
}

TEST_F(FileTools, ARandomPathOpensOnlyWhatTheSystemResolvesInside) {
  fs::create_symlink("..", root_ / "up");
  fs::create_symlink("..", root_ / "sub/up");
  fs::create_symlink("sub", root_ / "down");
  fs::create_symlink(root_ / "sub", root_ / "sub/down");
  const char* names[] = {".", "..", "up", "down", "sub", "sub", "root", "notes.txt", "deep.txt", "secret.txt"};
  const ConfinedFolder folder(root_);
  std::mt19937 random(3);
  int opened = 0;
  for (int attempt = 0; attempt < 2000; ++attempt) {
    fs::path path;
    for (size_t count = 1 + random() % 5; count > 0; --count) path /= names[random() % std::size(names)];
    fs::path found;
    if (path.filename() == "." || error_of([&] { found = folder.open(path).path(); }) != "no error") continue;
    ++opened;
    EXPECT_EQ(fs::canonical(root_ / path), fs::canonical(root_ / found)) << path;
    EXPECT_FALSE(fs::relative(root_ / path, root_).string().starts_with("..")) << path;
  }
  EXPECT_GT(opened, 100);
}

}  // namespace
}  // namespace benthic
