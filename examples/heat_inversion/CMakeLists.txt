# Inverts a heat problem on several ranks.
cmake_minimum_required(VERSION 3.22)
project(heat_inversion LANGUAGES CXX)

find_package(MPI REQUIRED)
find_package(Gradsmith REQUIRED)

add_executable(heat_inversion heat_inversion.cpp)
target_compile_features(heat_inversion PRIVATE cxx_std_17)
target_link_libraries(heat_inversion PRIVATE MPI::MPI_CXX)
add_gradients(heat_inversion)
