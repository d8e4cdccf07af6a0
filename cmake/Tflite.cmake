# Defines the target tflite_schema: the FlatBuffers headers, and "tflite_schema.hpp". That header is generated while
# configuring, so that clang-tidy finds it without a build.
ingot_find_python_package(litert ai_edge_litert)
set(generator ${CMAKE_CURRENT_LIST_DIR}/tflite_schema.py ${litert}/schema_py_generated.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator})
execute_process(COMMAND ${Python_EXECUTABLE} ${generator} OUTPUT_VARIABLE header COMMAND_ERROR_IS_FATAL ANY)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/schemas/tflite_schema.hpp CONTENT "@header@" @ONLY)

find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/verifier.h REQUIRED)
add_library(tflite_schema INTERFACE)
target_include_directories(tflite_schema SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/schemas ${FLATBUFFERS_INCLUDE_DIR})
