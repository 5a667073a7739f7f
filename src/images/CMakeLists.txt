find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(IMAGE_CODECS REQUIRED IMPORTED_TARGET libjpeg spng libwebpdemux)
benthic_layer(images USES base LINKS OpenSSL::Crypto PkgConfig::IMAGE_CODECS)
