cpu_heuristics_sources = files(
  'columns.cpp',
  'crossing.cpp',
  'draft.cpp',
  'pointwise.cpp',
  'product.cpp',
  'rows.cpp',
  'scatter.cpp',
  'streaming.cpp',
)
