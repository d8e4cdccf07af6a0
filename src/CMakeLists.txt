# The layers, lowest first.

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
ingot_layer(runtime runtime LINKS Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(ingot_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${OPENCL_INCLUDE_DIR})
# Its library must stay small, and a model's time goes to generated code.
target_compile_options(ingot_runtime PRIVATE $<$<CONFIG:Release>:-Os> -ffunction-sections -fno-semantic-interposition)

find_package(fmt REQUIRED GLOBAL)
ingot_dependency(fmt fmt::fmt)
target_compile_definitions(fmt INTERFACE $<TARGET_PROPERTY:fmt::fmt,INTERFACE_COMPILE_DEFINITIONS>)
ingot_layer(support support LINKS ingot_runtime)  # which reads and writes files for both
target_link_libraries(ingot_support PUBLIC fmt)
ingot_layer(kernel ir/kernel USES support)
ingot_layer(graph ir/graph USES support)
ingot_layer(ops ir/ops USES graph kernel)
ingot_layer(loops backend/loops USES ops)
ingot_layer(interpreter ir/interpreter USES loops)
ingot_layer(passes transform USES interpreter EXCEPT gradient training partition)
ingot_layer(gradient transform/gradient USES passes)
ingot_layer(training transform/training USES gradient)
ingot_layer(partition transform/partition USES passes)
ingot_layer(instr ir/instr USES ops)

ingot_layer(cpu backend/cpu USES passes instr runtime LINKS ${CMAKE_DL_LIBS} EXCEPT llvm)

# cpu/llvm is a library of its own, which backend/cpu/llvm.cpp loads.
file(GLOB llvm_sources CONFIGURE_DEPENDS backend/cpu/llvm/*.cpp)
add_library(ingot_llvm SHARED ${llvm_sources})
target_include_directories(ingot_llvm PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ingot_llvm PRIVATE ingot_kernel llvm_and_lld)
ingot_exports(ingot_llvm ingot_backend)
target_link_options(ingot_llvm PRIVATE LINKER:--build-id=sha1)
add_dependencies(ingot_cpu ingot_llvm)

ingot_layer(gpu backend/gpu USES loops runtime LINKS ${CMAKE_DL_LIBS})

include(${PROJECT_SOURCE_DIR}/cmake/Pages.cmake)
ingot_layer(standalone backend/standalone USES cpu)
target_include_directories(ingot_standalone SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
foreach(template header.h.in config.cmake.in main.c.in project.cmake.in ingot_pthread_pool.h)
  ingot_page(ingot_standalone backend/standalone/templates/${template})
endforeach()

find_package(nlohmann_json REQUIRED)
ingot_layer(driver driver USES cpu gpu standalone LINKS nlohmann_json::nlohmann_json EXCEPT measure quantizer)
target_link_options(ingot_driver INTERFACE LINKER:--build-id=sha1)  # which the compile cache's keys hold

ingot_layer(measure driver/measure USES driver)
ingot_layer(quantization driver/quantizer USES driver LINKS nlohmann_json::nlohmann_json)
target_include_directories(ingot_quantization SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

ingot_layer(language frontend/language USES lowerings)
ingot_page(ingot_language frontend/language/prelude.graph)

# What importers build on: the lowerings, and the readers of containers that hold no one format of model.
ingot_layer(lowerings frontend/lowerings USES gradient)

find_library(ZIP_LIBRARY zip REQUIRED)
ingot_dependency(zip ${ZIP_LIBRARY})
ingot_layer(numpy frontend/numpy USES support LINKS zip)

ingot_layer(safetensors frontend/safetensors USES support LINKS nlohmann_json::nlohmann_json)
ingot_layer(checkpoint frontend/checkpoint USES ops safetensors LINKS ingot_runtime nlohmann_json::nlohmann_json)
ingot_layer(decoder frontend/decoder USES language checkpoint)
ingot_pages(ingot_decoder frontend/decoder/architectures)
ingot_pages(ingot_decoder frontend/decoder/library)

ingot_layer(mlir_reader frontend/mlir USES support LINKS ingot_runtime EXCEPT parser)
# mlir/parser is a library of its own, which frontend/mlir/reader.cpp loads.
if(INGOT_MLIR)
  file(GLOB mlir_sources CONFIGURE_DEPENDS frontend/mlir/parser/*.cpp)
  add_library(ingot_mlir SHARED ${mlir_sources})
  target_include_directories(ingot_mlir PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ingot_mlir PRIVATE ingot_support mlir)
  ingot_exports(ingot_mlir ingot_parse_mlir)
  add_dependencies(ingot_mlir_reader ingot_mlir)
endif()

# The importers. None uses another, so none can include another's headers.
ingot_layer(graph_file frontend/graph USES language numpy safetensors)
target_include_directories(ingot_graph_file SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
ingot_layer(onnx frontend/onnx USES lowerings)
target_include_directories(ingot_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

include(${PROJECT_SOURCE_DIR}/cmake/Tflite.cmake)
ingot_layer(tflite frontend/tflite USES lowerings)
target_link_libraries(ingot_tflite PUBLIC tflite_schema)

ingot_layer(tosa frontend/tosa USES lowerings mlir_reader)

add_library(ingot_import INTERFACE)
target_link_libraries(ingot_import INTERFACE ingot_graph_file ingot_onnx ingot_tflite ingot_tosa)

ingot_layer(generation generation USES support runtime)

ingot_layer(api api USES decoder driver generation gradient import interpreter measure partition quantization
                         runtime training
            LINKS nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_include_directories(ingot_api SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(ingot_api PRIVATE INGOT_VERSION="${PROJECT_VERSION}")

find_package(CLI11 REQUIRED)
# The command uses no layer, so it can include only the public headers and its own.
ingot_layer(cli cli LINKS CLI11::CLI11 fmt nlohmann_json::nlohmann_json)
ingot_page(ingot_cli cli/page/profile.html STYLE profile.css SCRIPTS elements.js plots.js graph.js profile.js)
