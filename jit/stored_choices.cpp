#include "jit/stored_choices.hpp"

#include "jit/disk_key.hpp"
#include "jit/host_launch.hpp"
#include "jit/log.hpp"

namespace sinter::runtime {

std::optional<std::string> StoredChoices::find(const Task& task) const {
  std::optional<std::string> choice = disk_ != nullptr ? disk_->read(name_of(task)) : std::nullopt;
  try {
    if (choice && !choice->empty()) draft_.launches_under(*choice, task);
  } catch (const Error& error) {
    log(LogLevel::warning, "a cached tuning result is ignored: {}", error.what());
    return std::nullopt;
  }
  return choice;
}

void StoredChoices::store(const Task& task, const std::string& choice) const {
  if (disk_ != nullptr) disk_->write(name_of(task), choice);
}

DiskCache::Name StoredChoices::name_of(const Task& task) const {
  DiskKey key("choice", draft_.target);
  key.add(queue_.model()).add(draft_.threads).add(std::ssize(task.kernel.buffers));
  for (const ir::Buffer& buffer : task.kernel.buffers) key.add(buffer.alignment);
  for (const KernelDesign& launch : task.launches.kernels) {
    const ir::Skeleton skeleton = ir::skeleton_of(launch.loops);
    key.add(launch.report.schedule)
        .add(launch.blocks)
        .add_structure(launch.loops, skeleton)
        .add(skeleton.literals);
    for (const std::uint64_t number : launch.numbers) key.add(static_cast<std::int64_t>(number));
  }
  if (task.call)
    for (const std::string& configuration : configurations_of(*task.call->call)) key.add(configuration);
  return {key.hash()};
}

}  // namespace sinter::runtime
