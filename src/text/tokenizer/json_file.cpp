#include "text/tokenizer/json_file.h"

#include <iterator>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/wide_text.h"
#include "formats/value.h"
#include "text/json_outline.h"

namespace benthic {
namespace {

using nlohmann::json;

// Walks JSON text but steps over indentation, which is most of a tokenizer.json and slow in the parser. No string can
// hold a raw line end, so no value changes.
struct SkippingIndentation {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  const char* place;
  const char* end;

  char operator*() const { return *place; }
  bool operator==(const SkippingIndentation& other) const { return place == other.place; }
  SkippingIndentation& operator++() {
    if (*place++ != '\n') return *this;
    while (place != end && *place == ' ') ++place;
    return *this;
  }
};

class Reader final : public json::json_sax_t {
 public:
  Reader(TokenizerJson& out, std::string origin) : out_(out), origin_(std::move(origin)) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool binary(json::binary_t& /*value*/) override { return false; }

  bool number_unsigned(uint64_t value) override {
    if (place_ != Place::vocabulary) return add(value);
    out_.ids.push_back(value);
    return true;
  }

  bool string(std::string& value) override {
    if (place_ == Place::merges) {
      out_.merges.push_back(value);
    } else if (place_ == Place::pair) {
      if (parts_++ > 0) pair_ += ' ';
      pair_ += value;
    } else {
      add(value);
    }
    return true;
  }

  bool key(std::string& name) override {
    if (place_ == Place::vocabulary) {
      out_.spellings.push_back(name);
    } else {
      key_ = name;
    }
    return true;
  }

  bool start_object(size_t /*size*/) override {
    open(json::object());
    if (open_.size() == 2) in_model_ = key_ == "model";
    if (is_model_member("vocab")) place_ = Place::vocabulary;
    return true;
  }

  bool start_array(size_t /*size*/) override {
    if (place_ == Place::merges) {
      place_ = Place::pair;
      pair_.clear();
      parts_ = 0;
      return true;
    }
    open(json::array());
    if (open_.size() == 2) in_model_ = false;
    if (is_model_member("merges")) place_ = Place::merges;
    return true;
  }

  bool end_object() override { return close(); }

  bool end_array() override {
    if (place_ != Place::pair) return close();
    if (parts_ != 2) refuse("model.merges holds something that is not a pair of tokens");
    out_.merges.push_back(pair_);
    place_ = Place::merges;
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& token, const json::exception& error) override {
    if (json_error_cause(error.what()).find("UTF-8") != std::string_view::npos) {
      fail(ErrorKind::malformed, "{} is not UTF-8 near '{}'; save it as UTF-8", origin_, excerpt(token, 40));
    }
    refuse(fmt::format("the JSON is cut short or invalid near '{}'", excerpt(token, 40)));
  }

 private:
  enum class Place { tree, vocabulary, merges, pair };
  static constexpr size_t max_depth = 64;
  static constexpr size_t max_tree_values = size_t{1} << 21;

  [[noreturn]] void refuse(std::string_view problem) const {
    fail(ErrorKind::malformed, "{}: {}; get the file again", origin_, problem);
  }

  bool is_model_member(std::string_view name) const { return in_model_ && open_.size() == 3 && key_ == name; }

  json& insert(json value) {
    if (place_ == Place::vocabulary) refuse("model.vocab holds an id that is not a whole number from 0");
    if (place_ != Place::tree) refuse("model.merges holds something that is not a pair of tokens");
    if (++tree_values_ > max_tree_values) {
      refuse(fmt::format("the JSON has over {} values beside the vocabulary and the merges", max_tree_values));
    }
    if (open_.empty()) {
      if (!value.is_object()) refuse("the JSON is not an object");
      return out_.root;
    }
    json& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back(std::move(value)) : parent[key_] = std::move(value);
  }

  bool add(json value) {
    insert(std::move(value));
    return true;
  }

  void open(json container) {
    if (open_.size() == max_depth) refuse("the JSON is nested too deeply");
    open_.push_back(&insert(std::move(container)));
  }

  bool close() {
    open_.pop_back();
    place_ = Place::tree;
    return true;
  }

  TokenizerJson& out_;
  std::string origin_;
  std::vector<json*> open_;  // the containers that have started and not ended
  size_t tree_values_ = 0;
  std::string key_;
  bool in_model_ = false;
  Place place_ = Place::tree;
  std::string pair_;
  size_t parts_ = 0;
};

}  // namespace

TokenizerJson read_tokenizer_json(const std::filesystem::path& path) {
  const InputFile file(path);
  const std::span<const std::byte> bytes = file.mapped();
  const auto* text = reinterpret_cast<const char*>(bytes.data());
  refuse_wide_json({text, bytes.size()}, path.string());
  TokenizerJson result;
  Reader reader(result, path.string());
  const char* end = text + bytes.size();
  json::sax_parse(SkippingIndentation{text, end}, SkippingIndentation{end, end}, &reader);
  return result;
}

}  // namespace benthic
