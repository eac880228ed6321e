// A host that does not link sinter, and loads and unloads a plugin that does.
#include "test/guest/process.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <latch>
#include <thread>
#include <vector>

namespace guest {
namespace {

constexpr int reloads = 10;
const char* plugin_path = nullptr;

class Plugin {
 public:
  Plugin() : handle_(dlopen(plugin_path, RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) require(false, dlerror());
  }
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin() { require(dlclose(handle_) == 0 && !is_mapped("libplugin.so"), "the plugin is unloaded"); }

  std::int64_t run() const { return reinterpret_cast<std::int64_t (*)()>(dlsym(handle_, "plugin_run"))(); }
  void start_afresh() const { call("plugin_start_afresh"); }
  void call(const char* name) const { reinterpret_cast<void (*)()>(dlsym(handle_, name))(); }

 private:
  void* handle_;
};

void load() {
  require(!is_mapped("libsinter.so"), "the host does not link sinter");
  const Plugin plugin;
  require(is_mapped("libsinter.so"), "the plugin links sinter");
  require(thread_count() == 1, "loading sinter and building expressions start no thread");
  for (const char* heavy : {"libsinter-llvm", "libLLVM", "libcuda", "libnvrtc"})
    require(!is_mapped(heavy), "loading sinter and building expressions open no heavy library");
}

// Each round's thread is gone by the next, so no thread-local's destructor keeps libsinter loaded.
void reload() {
  std::int64_t compiles = 0;
  for (int round = 0; round < reloads; ++round) {
    std::thread([&] {
      const Plugin plugin;
      if (round == 0) compiles = plugin.run();
      require(plugin.run() == compiles, "a reloaded plugin finds its kernels compiled");
    }).join();
    // Whatever unloads next also unloads the libraries that only a thread-local was keeping.
    dlclose(dlopen("libresolv.so.2", RTLD_NOW));
    require(is_mapped("libsinter.so"), "libsinter stays loaded under its worker threads");
  }
  Plugin().start_afresh();
}

// The threads end, and destroy sinter's thread-locals, after the plugin that they ran has gone.
void live_threads() {
  std::latch finish(1);
  std::vector<std::jthread> threads;
  for (int round = 0; round < reloads; ++round) {
    const Plugin plugin;
    std::latch has_run(1);
    threads.emplace_back([&] {
      plugin.run();
      has_run.count_down();
      finish.wait();
    });
    has_run.wait();
    if (round % 4 == 0) plugin.start_afresh();
  }
  finish.count_down();
}

void preparing() {
  for (int round = 0; round < reloads; ++round) Plugin().call("plugin_prepare");
  const Plugin plugin;
  plugin.call("plugin_finish_preparing");
  plugin.run();
}

// The handler is older than the libraries that the plugin brings, so it runs after their destructors.
void use_at_exit() {
  static const Plugin* plugin = nullptr;
  std::atexit([] { plugin->start_afresh(); });
  plugin = new Plugin;
}

}  // namespace
}  // namespace guest

int main(int argc, char** argv) {
  using namespace guest;
  plugin_path = argv[argc - 1];
  run_case(argc, argv,
           {{"load", load},
            {"reload", reload},
            {"live-threads", live_threads},
            {"exit", use_at_exit},
            {"preparing", preparing}});
}
