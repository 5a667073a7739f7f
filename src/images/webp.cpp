#include <webp/demux.h>

#include <memory>

#include "base/error.h"
#include "images/codecs.h"

namespace benthic {
namespace {

WebPData data_of(std::string_view file) { return {reinterpret_cast<const uint8_t*>(file.data()), file.size()}; }

ImageHeader header_of(const WebPDemuxer* chunks) {
  ImageHeader header{{static_cast<int>(WebPDemuxGetI(chunks, WEBP_FF_CANVAS_WIDTH)),
                      static_cast<int>(WebPDemuxGetI(chunks, WEBP_FF_CANVAS_HEIGHT))}};
  if (WebPChunkIterator exif{}; WebPDemuxGetChunk(chunks, "EXIF", 1, &exif) != 0) {
    header.orientation = exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return header;
}

ImageHeader read_header(std::string_view file) {
  const WebPData data = data_of(file);
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data), WebPDemuxDelete);
  if (!chunks) fail(ErrorKind::malformed, "its chunks are cut short or out of order");
  return header_of(chunks.get());
}

// The decoder of animations reads still files too.
Pixels decode(std::string_view file) {
  const WebPData data = data_of(file);
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                             WebPAnimDecoderDelete);
  uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) == 0) {
    fail(ErrorKind::malformed, "its pixels cannot be decoded");
  }
  const PixelSize size = header_of(WebPAnimDecoderGetDemuxer(decoder.get())).size;
  return over_white(size, {rgba, size.area() * 4});
}

}  // namespace

const ImageCodec kWebp{
    .name = "WebP",
    .media_type = "image/webp",
    .recognizes =
        [](std::string_view file) {
          return file.size() >= 12 && file.starts_with("RIFF") && file.substr(8, 4) == "WEBP";
        },
    .read_header = read_header,
    .decode = decode,
};

}  // namespace benthic
