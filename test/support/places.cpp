#include "test/support/places.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string_view>

#include "test/support/catch.hpp"

namespace test {
namespace {

Place cpu_place(const char* name, sn::CpuIsa isa) { return {name, sn::Device::cpu(), {.cpu_isa = isa}}; }
Place interpreter() { return cpu_place("interpreter", sn::CpuIsa::interpreter); }

const char* requested_places() { return std::getenv("SINTER_TEST_PLACES"); }  // NOLINT(concurrency-mt-unsafe)

bool is_wanted(const std::string& name) {
  if (requested_places() == nullptr) return name != "interpreter";
  return ("," + std::string(requested_places()) + ",").find("," + name + ",") != std::string::npos;
}

bool has_cuda_back_end() {
  try {
    sn::explain(sn::empty({1}) + 1, {.target = "sm_90"});
    return true;
  } catch (const sn::DeviceError& error) {
    if (std::string_view(error.what()).find("built without its CUDA back end") == std::string_view::npos)
      throw;
    std::cout << "SKIPPED plans for GPUs: this build has no CUDA back end\n";
    return false;
  }
}

bool has_nvrtc() {
  try {
    sn::explain(sn::empty({1}) + 1, {.target = "sm_90", .assembly = true});
    return true;
  } catch (const sn::DeviceError&) {
    return false;
  }
}

std::vector<Place> find_places() {
  // From the slowest to the fastest.
  std::vector<Place> wanted{interpreter(),
                            cpu_place("portable", sn::CpuIsa::portable),
                            cpu_place("avx2", sn::CpuIsa::avx2),
                            cpu_place("avx512", sn::CpuIsa::avx512),
                            {"cuda", sn::Device::cuda(), {}}};
  std::erase_if(wanted, [](const Place& place) { return !is_wanted(place.name); });

  std::vector<Place> found;
  for (const Place& place : wanted) {
    if (place.is_gpu() ? sn::is_available(place.device) : sn::is_available(place.options.cpu_isa)) {
      found.push_back(place);
    } else {
      const bool compiles = place.is_gpu() && compiles_for_absent_gpu();
      std::cout << "SKIPPED " << place.name << ": not available here"
                << (compiles ? "; its kernels are compiled for sm_90 but not run\n" : "\n");
    }
  }
  if (found.empty() && requested_places() == nullptr) found.push_back(interpreter());
  if (found.empty() && !compiles_for_absent_gpu())
    throw std::invalid_argument("SINTER_TEST_PLACES names no place that is here");
  return found;
}

const Place* best_cpu() {
  const auto best =
      std::find_if(places().rbegin(), places().rend(), [](const Place& p) { return !p.is_gpu(); });
  return best == places().rend() ? nullptr : &*best;
}

}  // namespace

const std::vector<Place>& places() {
  static const std::vector<Place> found = find_places();
  return found;
}

bool plans_for(const std::string& target) {
  if (!target.starts_with("sm_")) return true;
  static const bool has_cuda = has_cuda_back_end();
  return has_cuda;
}

bool compiles_for_absent_gpu() {
  static const bool compiles = is_wanted("cuda") && !sn::is_available(sn::Device::cuda()) && has_nvrtc();
  return compiles;
}

void on(const Place& place, const Body& body) {
  INFO("on " << place.name);
  const sn::Context context(place.options);
  const sn::ContextScope scope(context);
  body(place);
  context.synchronize();
}

void on_each_place(const Body& body) {
  for (const Place& place : places()) on(place, body);
}

void on_each_device(const Body& body) {
  for (const Place& place : places())
    if (place.is_gpu() || &place == best_cpu()) on(place, body);
}

void on_each_fast_device(const Body& body) {
  on_each_device([&](const Place& place) {
    if (place.options.cpu_isa != sn::CpuIsa::interpreter) body(place);
  });
}

void on_cpu(const Body& body) { on(best_cpu() != nullptr ? *best_cpu() : interpreter(), body); }

}  // namespace test
