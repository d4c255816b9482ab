cmake_minimum_required(VERSION 3.26)
project(krrfast LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "krrfast needs GCC or Clang (on Windows, clang-cl) for its vector types.")
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_path(EIGEN_INCLUDE Eigen/Core NO_CACHE REQUIRED
  HINTS ${CMAKE_PREFIX_PATH} ${Python_SITELIB} PATH_SUFFIXES eigency/eigen eigen3)

# On macOS the target need not be the machine's own, and a universal build has two.
set(ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
if(APPLE AND CMAKE_OSX_ARCHITECTURES)
  set(ARCHITECTURE ${CMAKE_OSX_ARCHITECTURES})
endif()
if(ARCHITECTURE MATCHES "^(x86_64|amd64|AMD64)$")
  set(KRRFAST_ISAS "portable;avx2;avx512" CACHE STRING "Instruction sets to build")
else()
  set(KRRFAST_ISAS "portable" CACHE STRING "Instruction sets to build")
endif()
set(FLAGS_avx2 -mavx2 -mfma)
set(FLAGS_avx512 ${FLAGS_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)

# Error-free transformations break if the compiler fuses a product into a sum on its own.
if(MSVC)
  add_compile_options(/clang:-ffp-contract=off /clang:-fno-math-errno)
else()
  add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra)
endif()
include_directories(cpp)
include_directories(SYSTEM ${EIGEN_INCLUDE})

file(GLOB_RECURSE NUMERICS CONFIGURE_DEPENDS cpp/*.cpp)
file(GLOB BINDINGS CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(REMOVE_ITEM NUMERICS ${BINDINGS})
list(FILTER BINDINGS EXCLUDE REGEX "/(module|cpu)\\.cpp$")

# The bindings include no vector code, so one compilation serves every instruction set.
add_library(bindings OBJECT ${BINDINGS})
target_link_libraries(bindings PRIVATE pybind11::module)

# Each instruction set is a whole extension module with hidden symbols. Inline and template code
# therefore cannot leak from one into another.
foreach(isa IN LISTS KRRFAST_ISAS)
  pybind11_add_module(_core_${isa} NO_EXTRAS cpp/bindings/module.cpp ${NUMERICS})
  target_compile_options(_core_${isa} PRIVATE ${FLAGS_${isa}})
  target_compile_definitions(_core_${isa} PRIVATE KRRFAST_MODULE=_core_${isa} KRRFAST_ISA="${isa}")
  target_link_libraries(_core_${isa} PRIVATE bindings Threads::Threads)
  install(TARGETS _core_${isa} DESTINATION krrfast)
endforeach()

pybind11_add_module(_cpu NO_EXTRAS cpp/bindings/cpu.cpp)
list(JOIN KRRFAST_ISAS " " BUILT_ISAS)
target_compile_definitions(_cpu PRIVATE KRRFAST_ISAS="${BUILT_ISAS}")
install(TARGETS _cpu DESTINATION krrfast)
