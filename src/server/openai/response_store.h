#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "chat/message.h"

namespace benthic::openai {

// It holds its whole history, so it outlives the responses that it followed.
struct StoredResponse {
  std::string id;
  std::string cache_salt;
  std::vector<Message> input;  // without the instructions, which the next response does not inherit
  std::string output;          // its items alone, since a client's keys in the body could take quadratic time to parse
  std::string body;            // as it was sent
};

// Without their images.
size_t bytes_of(const std::vector<Message>& messages);

// The latest responses, in memory. Each is visible only with its own salt. Any thread may use it.
class ResponseStore {
 public:
  static constexpr size_t kMostResponses = 1000;
  static constexpr size_t kMostBytes = size_t{64} << 20;

  // Drops those that were used longest ago, but never the new one.
  void add(StoredResponse response);
  // Null if there is none.
  std::shared_ptr<const StoredResponse> find(std::string_view id, std::string_view cache_salt);
  bool remove(std::string_view id, std::string_view cache_salt);

 private:
  struct Entry {
    std::shared_ptr<const StoredResponse> response;
    size_t bytes = 0;  // without its images
  };

  std::list<Entry>::iterator locate(std::string_view id, std::string_view cache_salt);
  void drop(std::list<Entry>::iterator entry);

  std::mutex mutex_;
  std::list<Entry> entries_;  // the one used last comes first
  // How often each image is held, by the address of its file. A chain of responses shares them, so each counts once.
  std::map<const void*, size_t> holders_;
  size_t bytes_ = 0;
};

// An item's id holds that of its response, so an item_reference needs no index of its own.
constexpr std::string_view kResponsePrefix = "resp_";
std::string make_item_id(std::string_view prefix, std::string_view response_id, size_t index);
std::string response_id_of_item(std::string_view item_id);

}  // namespace benthic::openai
