// Takes the plan of each case in turn, and keeps what they have in common only once.
#pragma once

#include "ir/literals.hpp"
#include "jit/archive.hpp"
#include "lib/export/recipe.hpp"

#include <map>

namespace sinter::lib {

struct PlannedCase {
  std::vector<std::int64_t> tape;  // without its end
  std::vector<ir::Loops> kernels;
  std::vector<ir::Skeleton> skeletons;
};

class Collector {
 public:
  // Throws ValueError once there are too many different kernels.
  void add(PlannedCase planned, const runtime::Target& target);

  // Compiles, and fills in the archive's kernels, series, scripts and runs. It must outlive the archive.
  void finish(const runtime::Target& target, const runtime::Workers& workers, runtime::Archive& archive);

 private:
  using Fitters = std::vector<runtime::SeriesFitter>;
  // Loops of one structure, as in the kernel cache. The literals that differ among them become arguments.
  struct Family {
    ir::Loops loops;
    std::vector<ir::Literal> literals;
    std::vector<bool> differs;
  };
  // Cases whose tapes have one length and whose kernels are of the same families.
  struct Script {
    std::vector<int> families;
    Fitters tape;
    std::vector<Fitters> literals;  // for each step
    std::uint32_t cases = 0;
  };

  void check_name(const ir::HostKernel& kernel);
  int family_of(ir::Loops loops, const ir::Skeleton& skeleton);

  std::map<std::string, std::int64_t> definitions_;
  std::map<Key, std::vector<int>> family_numbers_;
  std::vector<Family> families_;
  std::map<Key, std::uint32_t> script_numbers_;
  std::vector<Script> scripts_;
  std::vector<runtime::Archive::Run> runs_;
  std::uint32_t cases_ = 0;
  std::vector<std::string> images_;
};

}  // namespace sinter::lib
