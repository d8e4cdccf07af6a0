add_subdirectory(gradient)
add_subdirectory(partition)
add_subdirectory(rewrite)
