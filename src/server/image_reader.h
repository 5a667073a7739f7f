#pragma once

#include <map>
#include <string>
#include <string_view>

#include "images/image.h"
#include "server/json.h"

namespace benthic {

class Service;

// Reads the images of one request, within limits on all of them together. A fault is an HttpError that names the field.
class ImageReader {
 public:
  static constexpr size_t kMostImages = 1000;
  static constexpr size_t kMostBytes = size_t{256} << 20;

  explicit ImageReader(const Service& service) : service_(service) {}

  bool model_sees() const;
  // Why the model cannot take some content, as in "this model reads only text".
  std::string what_model_reads() const;

  // A data URI, bare base64, or an http or https URL if the server fetches those. Never a path.
  Image read_url(const Field& url);
  Image read_base64(const Field& data);
  // For an image that the request inherits from a stored response.
  void count(const Image& image);

 private:
  Image admit(Image image, const Field& field);
  std::string fetch(const std::string& url, const Field& field);

  const Service& service_;
  size_t images_ = 0;
  size_t bytes_ = 0;
  std::map<std::string, Image> fetched_;  // by URL
  size_t fetched_bytes_ = 0;
  double fetched_seconds_ = 0;
};

}  // namespace benthic
