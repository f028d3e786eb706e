# Fits a Gaussian process.
cmake_minimum_required(VERSION 3.22)
project(gaussian_process LANGUAGES CXX)

find_package(Eigen3 REQUIRED NO_MODULE)
find_package(Gradsmith REQUIRED)

add_executable(gaussian_process gaussian_process.cpp)
target_compile_features(gaussian_process PRIVATE cxx_std_17)
target_link_libraries(gaussian_process PRIVATE Eigen3::Eigen)
add_gradients(gaussian_process)
