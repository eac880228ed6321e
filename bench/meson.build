test('performance-tables', find_program('python3'), args: ['-B', files('report/page.py')])

if not (benchmark_dep.found() and eigen_dep.found())
  subdir_done()
endif

# GCC 12 warns falsely inside its own AVX-512 header.
native_args = ['-march=native', '-ffp-contract=fast', '-DNDEBUG'] + cpp.get_supported_arguments(
  '-Wno-uninitialized',
  '-Wno-maybe-uninitialized',
)

# A module of its own, so that nothing compiled for this processor runs unless an Eigen row does.
eigen_module = shared_module(
  'sinter_bench_eigen',
  'eigen.cpp',
  cpp_args: native_args,
  override_options: ['optimization=3'],
  include_directories: internal_includes,
  dependencies: [eigen_dep, threads_dep],
  gnu_symbol_visibility: 'inlineshidden',
  build_by_default: false,
)

bench_sources = files(
  'agreement.cpp',
  'cpu_baselines.cpp',
  'latency.cpp',
  'main.cpp',
  'memory.cpp',
  'planning.cpp',
  'subject.cpp',
  'sweep/cases.cpp',
  'sweep/fields.cpp',
  'sweep/products.cpp',
  'table.cpp',
  'throughput.cpp',
  'timing.cpp',
  'workloads.cpp',
)
bench_args = []
if cuda_headers_dep.found()
  bench_sources += files('cublaslt.cpp', 'cuda_baselines.cpp')
  bench_args += '-DSINTER_WITH_CUDA'
endif

bench_program = executable(
  'sinter-bench',
  bench_sources,
  cpp_args: bench_args,
  include_directories: internal_includes,
  dependencies: [sinter_dep, benchmark_dep, cuda_headers_dep, dl_dep, fmt_dep, tbb_dep, threads_dep],
  build_rpath: '$ORIGIN',
  build_by_default: false,
)

fused_eigen_program = executable(
  'sinter-bench-eigen',
  files('fused_eigen/latency.cpp', 'fused_eigen/main.cpp', 'fused_eigen/products.cpp', 'fused_eigen/suite.cpp'),
  # Two copies of one short loop can differ by a fifth, depending on where each happens to start.
  cpp_args: native_args + ['-falign-loops=64'],
  override_options: ['optimization=3'],
  include_directories: internal_includes,
  dependencies: [sinter_dep, eigen_dep, fmt_dep],
  build_by_default: false,
)

first_call_program = executable(
  'sinter-bench-first-call',
  'first_call.cpp',
  cpp_args: native_args,
  dependencies: [sinter_dep, eigen_dep, fmt_dep],
  build_by_default: false,
)

deployment_program = executable(
  'sinter-bench-deployment',
  files('deployment.cpp', 'workloads.cpp'),
  include_directories: internal_includes,
  dependencies: [sinter_dep, fmt_dep],
  build_by_default: false,
)

growth_program = executable(
  'sinter-bench-growth',
  files('growth.cpp', 'workloads.cpp'),
  include_directories: internal_includes,
  dependencies: [sinter_dep, fmt_dep],
  build_by_default: false,
)

alias_target(
  'benchmarks',
  bench_program,
  eigen_module,
  fused_eigen_program,
  first_call_program,
  deployment_program,
  growth_program,
)
