#pragma once

#include <string>

#include "chat/reply.h"
#include "cli/command_line.h"

namespace benthic {

// Declares the flags that hold an answer to a JSON schema or a grammar.
class ShapeFlags {
 public:
  explicit ShapeFlags(CommandLine& line);
  ShapeFlags(const ShapeFlags&) = delete;
  ShapeFlags& operator=(const ShapeFlags&) = delete;

  // Throws, naming the flag or the file, if the schema or the grammar is faulty.
  void apply(const Tokenizer& tokenizer, ReplyOptions& options) const;

 private:
  void set(std::string& shape, std::string text, std::string origin);

  std::string json_schema_;
  std::string grammar_;
  std::string origin_;
};

}  // namespace benthic
