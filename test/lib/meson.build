api_test_sources += files(
  'accuracy_test.cpp',
  'autotune_test.cpp',
  'context_test.cpp',
  dlpack_dep.found() ? 'dlpack_test.cpp' : 'dlpack_absent_test.cpp',
  'elementwise_test.cpp',
  'embedding_test.cpp',
  'errors_test.cpp',
  'float8_test.cpp',
  'fusion_test.cpp',
  'gather_test.cpp',
  'in_place_test.cpp',
  'index_errors_test.cpp',
  'jit_test.cpp',
  'log_test.cpp',
  'manual_schedule_test.cpp',
  'passes_test.cpp',
  'pitfalls_test.cpp',
  'random_graphs_test.cpp',
  'ranges_test.cpp',
  'reductions_test.cpp',
  'scale_test.cpp',
  'scans_test.cpp',
  'scatter_test.cpp',
  'sweep_test.cpp',
  'tiles_test.cpp',
  'vectors_test.cpp',
  'views_test.cpp',
  'writes_test.cpp',
)

if cudart_dep.found()
  api_test_sources += files('capture_test.cpp', 'streams_test.cpp')
  cuda_exit = executable('cuda_exit', 'cuda_exit.cpp', dependencies: [sinter_dep, cudart_dep], kwargs: test_target)
  foreach ending : ['return', 'exit', 'reset']
    test('cuda-' + ending, cuda_exit, args: ending)
  endforeach
endif

api_test_shards = [
  'accuracy',
  'rows',
  'columns',
  'layouts',
  'dtypes',
  'unary',
  'binary',
  'views',
  'pitfalls',
  'random-lazy',
  'random-jit',
  'random-unfused',
  'random-writes',
  'gather',
  'scatter',
  'ranges',
  'scans',
  'float8',
  'sweep',
  'passes',
  'tiles',
  'fusion',
  'schedules',
  'autotune',
  'context',
  'huge',
  'deep',
  'wide',
]
