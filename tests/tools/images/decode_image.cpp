// decode_image FILE TOKEN_PIXELS LEAST_AREA MOST_AREA: writes the image as a model would see it, as a PPM file.

#include <fmt/core.h>

#include <cstdio>
#include <string>

#include "base/error.h"
#include "images/image.h"
#include "images/sizing.h"

int main(int count, char** arguments) {
  using namespace benthic;
  if (count != 5) return 2;
  try {
    const Image image = Image::open(arguments[1]);
    const ImageSizing sizing{std::stoi(arguments[2]), std::stoll(arguments[3]), std::stoll(arguments[4])};
    const Pixels pixels = image.decode(sizing.fit(image.size()));
    fmt::print("P6 {} {} 255\n", pixels.size.width, pixels.size.height);
    return std::fwrite(pixels.rgb.data(), 1, pixels.rgb.size(), stdout) == pixels.rgb.size() ? 0 : 2;
  } catch (const Error& error) {
    fmt::print(stderr, "benthic: error: {}\n", error.what());
    return 1;
  }
}
