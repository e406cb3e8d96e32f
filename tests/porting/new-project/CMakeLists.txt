cmake_minimum_required(VERSION 3.21)
project(springs CXX)
find_package(Smelt REQUIRED)
smelt_add_metallib(shaders SOURCES ../mac-project/shaders/pull.metal INCLUDE_DIRECTORIES ../mac-project
                   OPTIONS -fno-fast-math)
