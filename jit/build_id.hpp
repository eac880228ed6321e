// Tells builds of a library apart, even those of one version: by the hash that the linker wrote into it, or
// failing that by the size and time of its file.
#pragma once

#include <string>

namespace sinter::runtime {

// Of the loaded library or program that holds this address, even if its file has since been replaced.
std::string build_id_at(const void* address);
// Does not load it. Empty if the file cannot be read.
std::string build_id_of(const std::string& path);

}  // namespace sinter::runtime
