#include "server/openai/response_store.h"

#include <fmt/core.h>

#include <algorithm>

namespace benthic::openai {
namespace {

std::vector<std::string_view> image_files_of(const StoredResponse& response) {
  std::vector<std::string_view> files;
  for (const Message& message : response.input) {
    for (const PlacedImage& placed : message.images) files.push_back(placed.image.file());
  }
  return files;
}

}  // namespace

size_t bytes_of(const std::vector<Message>& messages) {
  size_t bytes = 0;
  for (const Message& message : messages) {
    bytes += sizeof(Message) + message.text.size() + message.reasoning.size() + message.tool_call_id.size();
    bytes += sizeof(PlacedImage) * message.images.size();
    for (const ToolCall& call : message.tool_calls) {
      bytes += sizeof(ToolCall) + call.id.size() + call.name.size() + call.arguments.size();
    }
  }
  return bytes;
}

void ResponseStore::add(StoredResponse response) {
  const size_t bytes =
      response.cache_salt.size() + response.output.size() + response.body.size() + bytes_of(response.input);
  const std::scoped_lock lock(mutex_);
  entries_.push_front({std::make_shared<const StoredResponse>(std::move(response)), bytes});
  bytes_ += bytes;
  for (const std::string_view file : image_files_of(*entries_.front().response)) {
    if (holders_[file.data()]++ == 0) bytes_ += file.size();
  }
  while (entries_.size() > 1 && (entries_.size() > kMostResponses || bytes_ > kMostBytes)) {
    drop(std::prev(entries_.end()));
  }
}

void ResponseStore::drop(std::list<Entry>::iterator entry) {
  bytes_ -= entry->bytes;
  for (const std::string_view file : image_files_of(*entry->response)) {
    if (--holders_[file.data()] > 0) continue;
    holders_.erase(file.data());
    bytes_ -= file.size();
  }
  entries_.erase(entry);
}

std::shared_ptr<const StoredResponse> ResponseStore::find(std::string_view id, std::string_view cache_salt) {
  const std::scoped_lock lock(mutex_);
  const auto entry = locate(id, cache_salt);
  if (entry == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, entry);
  return entry->response;
}

bool ResponseStore::remove(std::string_view id, std::string_view cache_salt) {
  const std::scoped_lock lock(mutex_);
  const auto entry = locate(id, cache_salt);
  if (entry == entries_.end()) return false;
  drop(entry);
  return true;
}

std::list<ResponseStore::Entry>::iterator ResponseStore::locate(std::string_view id, std::string_view cache_salt) {
  return std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.response->id == id && entry.response->cache_salt == cache_salt;
  });
}

std::string make_item_id(std::string_view prefix, std::string_view response_id, size_t index) {
  return fmt::format("{}_{}_{}", prefix, response_id.substr(kResponsePrefix.size()), index);
}

std::string response_id_of_item(std::string_view item_id) {
  const size_t first = item_id.find('_');
  const size_t last = item_id.rfind('_');
  if (first == last) return "";
  return fmt::format("{}{}", kResponsePrefix, item_id.substr(first + 1, last - first - 1));
}

}  // namespace benthic::openai
