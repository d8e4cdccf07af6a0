add_subdirectory(gradient)
add_subdirectory(paging)
add_subdirectory(partition)
add_subdirectory(rewrite)
