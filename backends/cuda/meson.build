if not cuda_headers_dep.found()
  cuda_dep = dependency('', required: false)
  subdir_done()
endif

cuda_lib = static_library(
  'sinter_cuda',
  files(
    'backend.cpp',
    'block.cpp',
    'candidates.cpp',
    'capture.cpp',
    'compiler.cpp',
    'driver.cpp',
    'executable.cpp',
    'expressions.cpp',
    'gpu.cpp',
    'heuristics.cpp',
    'image.cpp',
    'heuristics/columns.cpp',
    'heuristics/draft.cpp',
    'heuristics/pointwise.cpp',
    'heuristics/product.cpp',
    'heuristics/rows.cpp',
    'host_source.cpp',
    'library.cpp',
    'pool.cpp',
    'prelude.cpp',
    'primary_context.cpp',
    'printer.cpp',
    'queue.cpp',
    'reaper.cpp',
    'recycler.cpp',
    'stream.cpp',
    'tensor_cores.cpp',
    'tile_launch.cpp',
    'toolkit.cpp',
  ),
  dependencies: [jit_dep, cuda_headers_dep, dl_dep],
  kwargs: layer,
)
cuda_dep = declare_dependency(
  link_with: cuda_lib,
  compile_args: '-DSINTER_WITH_CUDA',
  dependencies: [jit_dep, cuda_headers_dep, dl_dep],
)
