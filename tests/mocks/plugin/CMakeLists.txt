# The target `toy`, a plug-in that the tests of devices and of the host use.
add_library(toy_backend MODULE backend.cpp)
target_link_libraries(toy_backend PRIVATE ingot::compiler)
add_library(toy_driver MODULE driver.cpp)
target_include_directories(toy_driver PRIVATE ${PROJECT_SOURCE_DIR}/include)
foreach(role backend driver)
  target_compile_options(toy_${role} PRIVATE -O0)
  set_target_properties(toy_${role} PROPERTIES OUTPUT_NAME ingot-${role}-toy
                                               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
endforeach()
