benthic_layer(compute USES base formats EXCLUDE "/compute/(cpu/kernels|vulkan)/")
include(vulkan/vulkan.cmake)

# Compiles every file of cpu/kernels once more, into the namespace benthic::cpu::NAME, over cpu/simd/NAME.h.
function(benthic_kernel_table name)
  file(GLOB sources CONFIGURE_DEPENDS cpu/kernels/*.cpp)
  if(NOT name STREQUAL scalar)
    # The scalar table takes its matrix products from cpu/specification.cpp.
    file(GLOB matmul_sources CONFIGURE_DEPENDS cpu/kernels/matmul/*.cpp)
    list(APPEND sources ${matmul_sources})
    if(BENTHIC_SANITIZE)
      # Instrumenting these unrolled loops would take the compiler many minutes.
      set_source_files_properties(${matmul_sources} PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-g0")
    endif()
  endif()
  add_library(benthic_kernels_${name} OBJECT ${sources})
  target_link_libraries(benthic_kernels_${name} PRIVATE benthic_formats)
  target_compile_definitions(benthic_kernels_${name} PRIVATE BENTHIC_TABLE=${name} BENTHIC_SIMD="compute/cpu/simd/${name}.h")
  # Optimised in every build type: an inline function left out of line could be linked into code for other processors.
  target_compile_options(benthic_kernels_${name} PRIVATE -O2 -fno-strict-aliasing ${ARGN})
  target_sources(benthic_compute PRIVATE $<TARGET_OBJECTS:benthic_kernels_${name}>)
  string(TOUPPER ${name} upper)
  target_compile_definitions(benthic_compute PRIVATE BENTHIC_HAS_${upper})
endfunction()

benthic_kernel_table(scalar)
if(BENTHIC_FUZZ)
  # The parsers are what is tested, so one plain table is enough.
  target_compile_options(benthic_kernels_scalar PRIVATE -fno-sanitize=all -g0)
elseif(BENTHIC_EMULATE_AVX512)
  # Unoptimised, because unrolling emulated vectors would take the compiler very long.
  benthic_kernel_table(avx512 -mavx2 -mfma -mf16c -O0 -Wno-psabi)
  set(emulation BENTHIC_EMULATE_AVX512="${PROJECT_SOURCE_DIR}/tests/support/emulated_avx512.h")
  target_compile_definitions(benthic_kernels_avx512 PRIVATE ${emulation})
  target_compile_definitions(benthic_compute PUBLIC ${emulation})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  benthic_kernel_table(avx2 -mavx2 -mfma -mf16c)
  benthic_kernel_table(avx512 -mavx2 -mfma -mf16c -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  benthic_kernel_table(neon -march=armv8.2-a+dotprod)
endif()
