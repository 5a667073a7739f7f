#include "server/image_reader.h"

#include <utility>

#include "base/ascii.h"
#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "chat/image_prompt.h"
#include "hub/http.h"
#include "images/image_text.h"
#include "server/http/http_error.h"
#include "server/service.h"

namespace benthic {
namespace {

constexpr int kMostRedirects = 3;

// `make` takes the source and a name for its errors.
template <class Make, class Source>
Image image_in(const Field& field, Make make, Source source) {
  try {
    return make(std::move(source), field.path());
  } catch (const Error& error) {
    throw HttpError(to_http_error(std::current_exception()).status(), error.what(), field.path());
  }
}

Image image_from_file(std::string file, std::string_view name) { return {std::move(file), name}; }

// Of a JPEG, PNG or WebP file.
bool starts_as_base64(std::string_view text) {
  return text.starts_with("/9j/") || text.starts_with("iVBORw0KGg") || text.starts_with("UklGR");
}

}  // namespace

bool ImageReader::model_sees() const { return service_.sees_images(); }

std::string ImageReader::what_model_reads() const {
  if (model_sees()) return "this model reads only text and JPEG, PNG or WebP images";
  return fmt::format("this model reads only text{}",
                     has_image_tokens(service_.tokenizer()) ? " unless --mmproj gives it a vision encoder" : "");
}

Image ImageReader::read_url(const Field& url) {
  const std::string_view text = url.text();
  if (text.starts_with("data:")) return admit(image_in(url, image_from_data_uri, text), url);
  if (starts_as_base64(text)) return read_base64(url);
  const size_t colon = text.find("://");
  const std::string scheme = colon == std::string_view::npos ? "" : lower_case(text.substr(0, colon));
  if (scheme != "http" && scheme != "https") {
    url.refuse("must be a data URI, such as data:image/png;base64,DATA; this server opens no file for a client");
  }
  const std::string address = scheme + std::string(text.substr(colon));
  if (!fetched_.contains(address)) fetched_.emplace(address, image_in(url, image_from_file, fetch(address, url)));
  return admit(fetched_.at(address), url);
}

Image ImageReader::read_base64(const Field& data) {
  return admit(image_in(data, image_from_base64, std::string_view(data.text())), data);
}

void ImageReader::count(const Image& image) {
  ++images_;
  bytes_ += image.file().size();
}

Image ImageReader::admit(Image image, const Field& field) {
  count(image);
  if (images_ > kMostImages || bytes_ > kMostBytes) {
    field.refuse(fmt::format("takes the conversation past {} images or {} of them; leave out earlier ones", kMostImages,
                             format_bytes(kMostBytes)));
  }
  return image;
}

std::string ImageReader::fetch(const std::string& url, const Field& field) {
  const ServiceOptions::Fetching& limits = service_.options().fetching;
  if (!limits.is_allowed) {
    field.refuse("is a URL, and this server fetches none; send a data URI, or start it with --allow-image-urls");
  }
  if (url.find('\0') != std::string::npos) field.refuse("has a null character");
  std::string file;
  const auto take = [&](const HttpResponse&, std::span<const std::byte> bytes) {
    fetched_bytes_ += bytes.size();
    if (fetched_bytes_ > limits.bytes) {
      field.refuse(fmt::format("takes the request's fetched images past {}; send smaller ones, or raise --max-body",
                               format_bytes(limits.bytes)));
    }
    file.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return true;
  };
  const double start = seconds_now();
  try {
    HttpClient client("");
    client.set_limits(limits.seconds - fetched_seconds_, kMostRedirects);
    const HttpResponse response = client.get(url, 0, take);
    if (!response.ok()) fail(ErrorKind::network, "status {}", response.status);
  } catch (const Error& error) {
    field.refuse(fmt::format("could not be fetched ({}); send the image as a data URI", error.what()));
  }
  fetched_seconds_ += seconds_now() - start;
  return file;
}

}  // namespace benthic
