# A project that knows Ingot only by its installed package.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES C CXX)

find_package(ingot 0.1 REQUIRED)
enable_testing()
add_subdirectory(../../../examples examples)
