#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace benthic {

// Parses as nlohmann::ordered_json::parse does, and throws what that throws, but in linear time. The library's own
// builder searches an object for each new key, and copies every value whenever the object grows.
class OrderedJsonParser final : public nlohmann::json_sax<nlohmann::ordered_json> {
 public:
  using Json = nlohmann::ordered_json;

  static Json parse(std::string_view text) {
    OrderedJsonParser parser;
    Json::sax_parse(text.begin(), text.end(), &parser);
    return std::move(parser.values_.back());
  }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string&) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t&) override { return false; }
  bool key(std::string& name) override { return add(std::move(name)); }
  bool start_array(size_t) override { return open(); }
  bool start_object(size_t) override { return open(); }

  bool end_array() override {
    const auto first = values_.begin() + starts_.back();
    return close(Json::array_t(std::make_move_iterator(first), std::make_move_iterator(values_.end())));
  }

  // As in JavaScript and Python, a repeated key keeps its first place and its last value.
  bool end_object() override {
    const size_t count = (values_.size() - starts_.back()) / 2;
    Json::object_t object;
    object.reserve(count);
    std::unordered_map<std::string_view, Json*> places(count);
    for (auto entry = values_.begin() + starts_.back(); entry != values_.end(); entry += 2) {
      const std::string& name = entry[0].get_ref<const std::string&>();
      Json*& place = places[name];
      if (place == nullptr) place = &object.emplace_back(name, nullptr).second;
      *place = std::move(entry[1]);
    }
    return close(std::move(object));
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    if (const auto* syntax = dynamic_cast<const Json::parse_error*>(&error)) throw *syntax;
    throw dynamic_cast<const Json::out_of_range&>(error);
  }

 private:
  bool add(Json value) {
    values_.push_back(std::move(value));
    return true;
  }

  bool open() {
    starts_.push_back(std::ssize(values_));
    return true;
  }

  bool close(Json container) {
    values_.resize(starts_.back());
    starts_.pop_back();
    return add(std::move(container));
  }

  std::vector<Json> values_;       // the contents of the open containers; an object's alternate with their keys
  std::vector<ptrdiff_t> starts_;  // where each container's begin
};

}  // namespace benthic
