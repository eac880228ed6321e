cpu_heuristics_sources = files(
  'columns.cpp',
  'draft.cpp',
  'pointwise.cpp',
  'rows.cpp',
  'scatter.cpp',
  'streaming.cpp',
)
