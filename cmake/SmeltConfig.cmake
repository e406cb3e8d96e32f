include(${CMAKE_CURRENT_LIST_DIR}/SmeltTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/SmeltMetallib.cmake OPTIONAL)
