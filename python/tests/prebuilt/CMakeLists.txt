# Packages an existing build, so that the test of pip need not compile everything again.
cmake_minimum_required(VERSION 3.25)
project(prebuilt LANGUAGES NONE)
install(SCRIPT "${WARPTUNE_BUILD}/python/cmake_install.cmake" COMPONENT python)
