// Makes arguments, compiles and checks, each as seldom as memory allows.
#include "bench/subject.hpp"

#include "bench/agreement.hpp"
#include "bench/timing.hpp"

#include <atomic>
#include <deque>
#include <mutex>
#include <regex>
#include <thread>

namespace bench {
namespace {

std::deque<Subject>& subjects() {
  static std::deque<Subject> all;
  return all;
}

double bytes_of(const Tensors& tensors) {
  std::int64_t total = 0;
  for (const sinter::Tensor& tensor : tensors) total += tensor.size() * itemsize(tensor.dtype());
  return total;
}

void check(Subject& subject, const Tensors& arguments) {
  const Tensors results =
      subject.reference ? subject.function(arguments) : checked_results(subject.function, arguments);
  if (subject.reference) require_agreement(results, subject.reference(arguments), "the reference");
  subject.bytes = subject.read_share * bytes_of(arguments) + bytes_of(results);
}

void check_selected_in_parallel(sinter::Device device) {
  const std::string filter = benchmark::GetBenchmarkFilter();
  const bool excludes = filter.starts_with('-');
  const std::regex pattern(filter.substr(excludes ? 1 : 0), std::regex::extended);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < subjects().size(); i = next++) {
      Subject& subject = subjects()[i];
      const std::string name = full_name(device, subject.name + "/fused/");
      if (subject.device != device || std::regex_search(name, pattern) == excludes) continue;
      try {
        check(subject, random_arguments(subject.inputs, device));
      } catch (const std::exception&) {
        continue;  // Its benchmark checks again, and reports this.
      }
    }
  };
  std::vector<std::jthread> threads(std::thread::hardware_concurrency());
  for (std::jthread& thread : threads) thread = std::jthread(work);
}

}  // namespace

Subject& enlist(Subject subject) { return subjects().emplace_back(std::move(subject)); }

const Tensors& arguments_of(const Subject& subject) {
  static const Subject* latest = nullptr;
  static Tensors arguments;
  if (latest != &subject) {
    latest = nullptr;
    arguments.clear();
    arguments = random_arguments(subject.inputs, subject.device);
    latest = &subject;
  }
  return arguments;
}

const Tensors& checked_arguments_of(Subject& subject) {
  static std::once_flag once;
  if (subject.device != sinter::Device::cpu())
    std::call_once(once, check_selected_in_parallel, subject.device);
  const Tensors& arguments = arguments_of(subject);
  if (!subject.bytes) check(subject, arguments);
  return arguments;
}

}  // namespace bench
