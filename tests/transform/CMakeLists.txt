add_subdirectory(gradient)
add_subdirectory(partition)
