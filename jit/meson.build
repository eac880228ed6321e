configure_file(output: 'version.hpp', configuration: {'SINTER_VERSION': '"@0@"'.format(meson.project_version())})

jit_lib = static_library(
  'sinter_jit',
  files(
    'allocator.cpp',
    'background.cpp',
    'build_id.cpp',
    'design.cpp',
    'disk_cache.cpp',
    'disk_key.cpp',
    'draft.cpp',
    'exit.cpp',
    'fault.cpp',
    'files.cpp',
    'hash.cpp',
    'host_launch.cpp',
    'kernel_cache.cpp',
    'log.cpp',
    'plan.cpp',
    'plan_cache.cpp',
    'rehearsal.cpp',
    'stored_choices.cpp',
    'stored_family.cpp',
    'temporaries.cpp',
    'trial.cpp',
    'tuner.cpp',
    'workers.cpp',
  ),
  dependencies: [ir_dep, json_dep, spdlog_dep, tbb_dep, threads_dep, xxhash_dep],
  kwargs: layer,
)
jit_dep = declare_dependency(link_with: jit_lib, dependencies: [ir_dep, spdlog_dep, tbb_dep, threads_dep])
