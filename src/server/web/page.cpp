#include "server/web/page.h"

#include <string>

#include "server/http/router.h"
#include "server/web/page_files.h"

namespace benthic {
namespace {

// With Trusted Types required and none allowed, the browser refuses to parse any string as HTML or as a script.
constexpr std::string_view kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

std::string_view media_type(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  return "application/octet-stream";
}

void send_file(Exchange& exchange, const PageFile& file) {
  exchange.set_header("Content-Security-Policy", kContentSecurityPolicy);
  exchange.set_header("Referrer-Policy", "no-referrer");
  exchange.set_header("X-Content-Type-Options", "nosniff");
  // The files change with the program, and must change together.
  exchange.set_header("Cache-Control", "no-cache");
  exchange.send(200, media_type(file.name), file.bytes);
}

}  // namespace

void add_page_routes(Router& router) {
  for (const PageFile& file : page_files()) {
    const std::string path = file.name == "index.html" ? "/" : "/assets/" + std::string(file.name);
    router.get(path, [&file](Exchange& exchange) { send_file(exchange, file); }, {}, Access::open);
  }
}

}  // namespace benthic
