#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "images/image_text.h"
#include "server/common_fields.h"
#include "server/openai/fields.h"
#include "server/openai/handlers.h"
#include "server/service.h"

namespace benthic::openai {
namespace {

constexpr size_t kMostInputs = 2048;

void normalize(std::vector<float>& vector) {
  double squares = 0;
  for (const double value : vector) squares += value * value;
  if (squares == 0) return;
  const double length = std::sqrt(squares);
  for (float& value : vector) value = static_cast<float>(value / length);
}

std::string_view bytes_of(const std::vector<float>& vector) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(vector.data()), vector.size() * sizeof(float)};
}

std::vector<Token> read_input(const Field& input, const Service& service) {
  std::vector<Token> tokens;
  if (!input.is_text()) {
    tokens = read_tokens(input, service.tokenizer(), false);
  } else if (!input.text().empty()) {
    tokens = service.embedding_tokens(input.text());
  }
  if (tokens.empty()) input.refuse("must not be empty");
  service.check_tokens(tokens.size());
  return tokens;
}

}  // namespace

void create_embeddings(Service& service, Exchange& exchange) {
  const Json json = parse_body(exchange.request().body);
  const Field body(json);
  const std::string format = body["encoding_format"].text_or("float");
  if (format != "float" && format != "base64") body["encoding_format"].refuse("must be float or base64");
  const int width = service.model().embedding_width;
  const int dimensions = body["dimensions"] ? body["dimensions"].integer(1, width) : width;

  EmbeddingJob job{.cache_salt = body["cache_salt"].text_or("")};
  size_t tokens = 0;
  for (const Field& input : split_texts(body["input"], kMostInputs)) {
    tokens += job.inputs.emplace_back(read_input(input, service)).size();
  }

  Json data = Json::array();
  for (std::vector<float>& vector : service.embed(std::move(job), exchange)) {
    vector.resize(dimensions);
    normalize(vector);
    Json embedding = format == "base64" ? Json(to_base64(bytes_of(vector))) : Json(vector);
    data.push_back({{"object", "embedding"}, {"index", data.size()}, {"embedding", std::move(embedding)}});
  }
  exchange.send_json(dump({{"object", "list"},
                           {"data", std::move(data)},
                           {"model", service.name()},
                           {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}}}));
}

}  // namespace benthic::openai
